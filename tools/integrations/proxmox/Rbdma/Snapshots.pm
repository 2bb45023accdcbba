# SPDX-License-Identifier: GPL-2.0
#
# Takes and deletes Proxmox's snapshots, and keeps the views that they are read by.
package PVE::Storage::Custom::Rbdma::Snapshots;

use v5.36;

use Exporter qw(import);
use List::Util qw(uniq);

use PVE::Storage::Custom::Rbdma::Command qw(USAGE attempt);
use PVE::Storage::Custom::Rbdma::Disks qw(settle unmap);
use PVE::Storage::Custom::Rbdma::Guests qw(disks_in_snapshot);
use PVE::Storage::Custom::Rbdma::Volumes
    qw(change_volume find_volume pool_volumes remove_volume);

our @EXPORT_OK = qw(delete_snapshot drop_views take_snapshot view);

# These are the snapshots that this task has taken, by SERVER/NAME@SNAPSHOT. Those
# in %ahead were taken together with another, and Proxmox has yet to ask for them.
my (%taken, %ahead);

my sub key($scfg, $name, $snapshot) {
    return "$scfg->{server}/$name\@$snapshot";
}

# A snapshot is read through a read-only clone, which lasts while it is active.
sub view($name, $snapshot) {
    return defined($snapshot) ? "snap.$snapshot.$name" : $name;
}

# Returns the names of the snapshots that have clones, of all or of $only one. Only
# Proxmox's own snapshots can have views or linked clones.
my sub cloned_snapshots($volume, $only) {
    return grep { /\A[\w-]{1,40}\z/a && $_ eq ($only // $_) }
        map { $_->{name} } grep { $_->{cloned} } $volume->{snapshots}->@*;
}

# A task on the server that takes recursive snapshots may have given a view some.
sub drop_views($scfg, $volume, $only = undef) {
    for my $snapshot (cloned_snapshots($volume, $only)) {
        unmap($scfg, view($volume->{name}, $snapshot));
        remove_volume($scfg, view($volume->{name}, $snapshot), '--force');
    }
    return;
}

# The volumes may be in several pools, so none is named. That is refused if two
# pools have the same name, and then this returns false.
my sub take_together($scfg, $snapshot, $name, @others) {
    my ($status, undef, $errors) =
        attempt(['volume', 'snapshot', key($scfg, $name, $snapshot), @others]);

    return 0 if $status == USAGE;
    die $errors if $status;
    $ahead{ key($scfg, $_, $snapshot) } = [$scfg, "$_\@$snapshot"] for @others;
    return 1;
}

# Proxmox asks for one disk after the other, while the VM is paused, and each
# snapshot waits for ZFS to commit. So the first call takes all of the VM's.
sub take_snapshot($scfg, $name, $snapshot) {
    if (!delete $ahead{ key($scfg, $name, $snapshot) }) {
        my @disks = uniq(disks_in_snapshot($scfg, $name, $snapshot));
        my @others = grep { $_ ne $name && !$taken{ key($scfg, $_, $snapshot) } } @disks;

        @others = () if !grep { $_ eq $name } @disks;
        settle($scfg, $_) for $name, @others;
        change_volume($scfg, 'snapshot', "$name\@$snapshot")
            if !@others || !take_together($scfg, $snapshot, $name, @others);
    }
    $taken{ key($scfg, $name, $snapshot) } = 1;
    return;
}

# Proxmox leaves a VM locked if the deletion of a snapshot fails halfway, so the
# linked clones get copies of their own. They may be running meanwhile.
my sub flatten_clones($scfg, $volume, $snapshot) {
    my $home = { %$scfg, pool => $volume->{pool} };

    for my $clone (pool_volumes($home)) {
        next if ($clone->{origin} // '') ne "$volume->{name}\@$snapshot";
        next if $clone->{name} !~ /\A(?:vm|base)-\d+-/;
        print "making the linked clone $clone->{name} independent, on the server\n";
        change_volume($home, 'flatten', $clone->{name});
    }
    return;
}

# When a VM's snapshot fails at some disk, Proxmox deletes only the snapshots that
# it has asked for. Those that were taken ahead have to go with them.
sub delete_snapshot($scfg, $name, $snapshot) {
    my $volume = find_volume($scfg, $name);

    delete $taken{ key($scfg, $name, $snapshot) };
    remove_volume(delete($ahead{$_})->@*) for sort keys %ahead;
    return if !$volume;
    drop_views($scfg, $volume, $snapshot);
    flatten_clones($scfg, $volume, $_) for cloned_snapshots($volume, $snapshot);
    remove_volume($scfg, "$name\@$snapshot");
    return;
}

1;
