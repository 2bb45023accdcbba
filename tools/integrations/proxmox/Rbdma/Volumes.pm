# SPDX-License-Identifier: GPL-2.0
#
# Finds and changes the volumes on a storage's server.
#
# "rbdma volume move" takes a volume to another pool, while its guest's config
# goes on naming the old storage. A name is unique on its server, so a volume that
# is not in the storage's own pool is looked for in the others. The own pool comes
# first: another may be away, or may hold a replica under the same name.
package PVE::Storage::Custom::Rbdma::Volumes;

use v5.36;

use Exporter qw(import);
use JSON::PP qw(decode_json);

use PVE::Storage::Custom::Rbdma::Command qw(NOT_FOUND attempt rbdma rbdma_json);

our @EXPORT_OK = qw(change_volume export_names find_volume need_volume
    pool_volumes remove_volume);

# The server's kernel answers this, for all pools and without asking ZFS.
sub export_names($scfg) {
    return map { $_->{export} } rbdma_json(['discover', $scfg->{server}])->@*;
}

sub pool_volumes($scfg) {
    return rbdma_json(['volume', 'ls', $scfg->{server}, '--pool', $scfg->{pool}])->@*;
}

# Returns the volume's row, or else undef and the complaint.
my sub look_up($scfg, $name, @flags) {
    my ($status, $output, $errors) =
        attempt(['volume', 'ls', "$scfg->{server}/$name", @flags, '--json']);

    die $errors if $status && $status != NOT_FOUND;
    return $status ? (undef, $errors) : decode_json($output)->[0];
}

# A pool that is missing has the same exit status as a volume that is.
my sub check_only_volume_is_missing($errors) {
    die $errors if $errors !~ /there is no volume/;
    return;
}

my sub find_moved($scfg, $name) {
    return undef if !grep { $_ eq $name } export_names($scfg);
    my ($volume, $errors) = look_up($scfg, $name);

    check_only_volume_is_missing($errors) if !$volume;
    return $volume;
}

# Returns the volume's row in "rbdma volume ls", or undef if there is none.
sub find_volume($scfg, $name) {
    my ($volume, $errors) = look_up($scfg, $name, '--pool', $scfg->{pool});

    $volume //= find_moved($scfg, $name);
    check_only_volume_is_missing($errors) if !$volume;
    return $volume;
}

sub need_volume($scfg, $name) {
    return find_volume($scfg, $name) // die "rbdma: there is no volume $name\n";
}

my sub change($scfg, $tolerated, $verb, $operand, @rest) {
    my @words = ('volume', $verb, "$scfg->{server}/$operand", @rest);
    my ($status, undef, $errors) = attempt([@words, '--pool', $scfg->{pool}]);
    my $moved = $status == NOT_FOUND && find_moved($scfg, $operand =~ s/\@.*//r);

    if ($moved && $moved->{pool} ne $scfg->{pool}) {
        rbdma([@words, '--pool', $moved->{pool}], $tolerated);
    } elsif ($status && $status != $tolerated) {
        die $errors;
    }
    return;
}

# Runs "rbdma volume VERB SERVER/OPERAND ...".
sub change_volume($scfg, $verb, $operand, @rest) {
    return change($scfg, 0, $verb, $operand, @rest);
}

# Proxmox repeats a removal that was cut short, so the volume or snapshot need not
# exist. Each caller has called find_volume(), which notices a missing pool.
sub remove_volume($scfg, $operand, @flags) {
    return change($scfg, NOT_FOUND, 'rm', $operand, @flags);
}

1;
