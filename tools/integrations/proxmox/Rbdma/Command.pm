# SPDX-License-Identifier: GPL-2.0
#
# Runs the rbdma command for the plugin.
package PVE::Storage::Custom::Rbdma::Command;

use v5.36;

use Exporter qw(import);
use JSON::PP qw(decode_json);
use List::Util qw(max);

use PVE::Tools qw(run_command);

use constant {
    # These are rbdma's exit statuses.
    USAGE => 2,
    NOT_FOUND => 3,
    BUSY => 4,
    DEGRADED => 7,
    # Proxmox allows 60 s for a call that it makes under the storage's lock.
    LOCKED_SECONDS => 55,
};

our @EXPORT_OK = qw(USAGE NOT_FOUND BUSY DEGRADED attempt clean clean_number
    clean_snapshot limited rbdma rbdma_json under_lock);

our $deadline;

# Proxmox's daemons run with -T. All that reaches a command passes through here.
sub clean($text) {
    return $1 if $text =~ /\A([\w.\/-]+)\z/a;
    die "rbdma: '$text' is not a valid name\n";
}

sub clean_number($number) {
    return int(clean($number));
}

# Other programs on the server take snapshots too, with any name that ZFS allows.
sub clean_snapshot($text) {
    return $1 if $text =~ /\A([\w.: -]+)\z/a;
    die "rbdma: '$text' is not a valid name\n";
}

my sub clean_word($word) {
    my ($volume, $snapshot) = split(/\@/, $word, 2);
    return join('@', clean($volume), map { clean_snapshot($_) } $snapshot // ());
}

# Runs $work, whose commands get $seconds for all of them together.
sub limited($seconds, $work) {
    local $deadline = time() + $seconds;
    return $work->();
}

# Proxmox's own limit is an alarm, which does not end a command, and which the
# first command cancels. A command that waited for longer could thus make or
# destroy a volume when another node has the lock.
sub under_lock($work) {
    return limited(LOCKED_SECONDS, $work);
}

# Returns the exit status, what the command printed, and its complaint.
sub attempt($words) {
    my @limit = $deadline ? ('--timeout', max(1, $deadline - time())) : ();
    my ($output, $errors) = ('', '');
    my $status = run_command(
        ['/usr/sbin/rbdma', map { clean_word($_) } @$words, @limit],
        outfunc => sub ($line) { $output .= "$line\n" },
        errfunc => sub ($line) { $errors .= "$line\n" },
        noerr => 1,
    );
    return ($status, $output, $errors || "rbdma failed with status $status\n");
}

# Returns what the command printed. One exit status besides 0 may be tolerated.
sub rbdma($words, $tolerated = 0) {
    my ($status, $output, $errors) = attempt($words);

    return $output if !$status || $status == $tolerated;
    die $errors;
}

sub rbdma_json($words, $tolerated = 0) {
    return decode_json(rbdma([@$words, '--json'], $tolerated));
}

1;
