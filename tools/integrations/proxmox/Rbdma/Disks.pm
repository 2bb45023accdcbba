# SPDX-License-Identifier: GPL-2.0
#
# Maps and unmaps volumes on this node, and decides when it may take one over.
package PVE::Storage::Custom::Rbdma::Disks;

use v5.36;

use Cwd qw(realpath);
use Exporter qw(import);
use JSON::PP qw(decode_json);
use POSIX ();

use PVE::Cluster;
use PVE::Storage::Custom::Rbdma::Command
    qw(BUSY DEGRADED attempt clean rbdma rbdma_json);
use PVE::Storage::Custom::Rbdma::Guests qw(belongs_here node_of owner_of);
use PVE::Storage::Custom::Rbdma::Standby;
use PVE::Tools qw(run_command);

use constant {
    STRAY_SECONDS => 60,
    # By then another node's pvestatd has unmapped what was left active there.
    PATIENCE_SECONDS => 90,
    RETRY_SECONDS => 5,
    # Autostart is tried once, and a server boots more slowly than its hosts.
    START_SECONDS => 300,
};

our @EXPORT_OK = qw(START_SECONDS is_migrating_in link_of map_read_only
    map_writable settle tend_disks unmap unmap_new unmap_to_discard
    unmap_unless_shared vm_has_open);

sub link_of($scfg, $name) {
    return clean("/dev/rbdma/$scfg->{server}/$name");
}

my sub disks($scfg) {
    return grep { $_->{server} eq $scfg->{server} }
        rbdma_json(['status'], DEGRADED)->{disks}->@*;
}

# Proxmox sets this in the task that starts a VM for a live migration. Containers
# are stopped, and their volumes deactivated, before they move.
sub is_migrating_in() {
    return length($ENV{PVE_MIGRATED_FROM} // '');
}

# HA moves a guest's config only after it has fenced the old node, so the guest's
# own node may replace a silent writer. While that node is in the cluster no other
# may: it may only have lost its way to the server, and its guest waits for that.
# On a shared volume neither flag takes anything from the other writers.
my sub takeover_flags($name) {
    return '--handover' if is_migrating_in();
    return '--failover' if belongs_here($name);
    my $member = (PVE::Cluster::get_members() // {})->{ node_of($name) // '' };
    return $member && $member->{online} ? () : '--failover';
}

# Another guest than its own may be about to open the disk, as with a shared disk
# or a template. If it has been mapped for long, it must not pass for a stray now.
my sub renew_age($scfg, $name) {
    my $link = link_of($scfg, $name);

    return if belongs_here($name) || !-l $link;
    run_command(['touch', '--no-create', '--no-dereference', $link], noerr => 1);
    return;
}

sub map_read_only($scfg, $name) {
    renew_age($scfg, $name);
    rbdma(['map', "$scfg->{server}/$name", '--ro', '--timeout', START_SECONDS]);
    return;
}

# A TPM's state that was kept aside during a migration goes to its volume, once
# the guest is this node's.
sub settle($scfg, $name) {
    return if !belongs_here($name);
    return PVE::Storage::Custom::Rbdma::Standby::commit(link_of($scfg, $name));
}

# A guest that has just moved here may have left an idle map on its old node.
sub map_writable($scfg, $name) {
    my $deadline = time() + (belongs_here($name) ? PATIENCE_SECONDS : 0);

    renew_age($scfg, $name);
    while (1) {
        my ($status, undef, $errors) = attempt([
            'map', "$scfg->{server}/$name", '--timeout', START_SECONDS,
            takeover_flags($name),
        ]);
        return if !$status;
        die $errors if $status != BUSY || time() >= $deadline;
        sleep(RETRY_SECONDS);
    }
}

sub unmap($scfg, $name, $tolerated = 0) {
    return rbdma(['unmap', "$scfg->{server}/$name"], $tolerated);
}

# Another VM on this node may go on using a shared disk.
sub unmap_unless_shared($scfg, $name) {
    my ($status, undef, $errors) = attempt(['unmap', "$scfg->{server}/$name"]);

    return if !$status;
    die $errors if $status != BUSY
        || !grep { $_->{export} eq $name && $_->{shared} && $_->{openers} } disks($scfg);
    return;
}

# This is for contents that are about to be thrown away, so that lost writes do
# not matter. The server refuses the next step if the disk is still mapped.
sub unmap_to_discard($scfg, $name) {
    eval { unmap($scfg, $name) };
    warn $@ if $@ && -e link_of($scfg, $name);
    return;
}

# "Move disk" only warns if the new volume's deactivation fails, and goes on to
# delete the source. So if that copy has lost writes, this ends the whole task.
sub unmap_new($scfg, $name) {
    my ($status, $output, $errors) =
        attempt(['unmap', "$scfg->{server}/$name", '--json']);

    return if !$status;
    die $errors if !grep { $_->{lost_writes} } decode_json($output || '[]')->@*;
    print STDERR $errors, "TASK ERROR: the copy onto $name is incomplete. Its source"
        . " is intact; if it is no longer listed, run 'qm rescan' or 'pct rescan'.\n";
    POSIX::_exit(1);
}

# Proxmox often activates a volume, to resize or copy it, and leaves it so. Once
# its guest has moved, that map would only stand in the new node's way. The disk
# of a guest that is coming in is young, and then its QEMU runs here. That does
# not open all of them.
my sub unmap_if_stray($disk) {
    my $name = $disk->{export};
    my $link = "/dev/rbdma/$disk->{name}";
    my $since = (lstat($link))[9] // return;

    return if !node_of($name) || belongs_here($name);
    return if time() - $since < STRAY_SECONDS;
    return if -e '/var/run/qemu-server/' . owner_of($name) . '.pid';
    PVE::Storage::Custom::Rbdma::Standby::discard($link);
    rbdma(['unmap', $disk->{name}, '--timeout', 1], BUSY) if !$disk->{openers};
    return;
}

# This does what Proxmox makes no call for, at each round of pvestatd.
sub tend_disks($scfg) {
    for my $disk (grep { !$_->{persistent} } disks($scfg)) {
        eval {
            settle($scfg, $disk->{export});
            unmap_if_stray($disk);
        };
        warn $@ if $@;
    }
    return;
}

sub vm_has_open($scfg, $name) {
    my $device = realpath(link_of($scfg, $name)) // return 0;
    my $stem = '/var/run/qemu-server/' . (owner_of($name) // return 0);

    for my $path ("$stem.pid", "$stem.swtpm.pid") {
        open(my $file, '<', $path) or next;
        my ($pid) = (<$file> // '') =~ /\A(\d+)/ or next;
        opendir(my $fds, "/proc/$pid/fd") or next;
        return 1 if grep { (readlink("/proc/$pid/fd/$_") // '') eq $device }
            readdir($fds);
    }
    return 0;
}

1;
