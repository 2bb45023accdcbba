# SPDX-License-Identifier: GPL-2.0
#
# What the cluster knows of a volume's guest, which is the one whose id is in the
# volume's name. Proxmox never tells a plugin for which guest it calls.
package PVE::Storage::Custom::Rbdma::Guests;

use v5.36;

use Exporter qw(import);

use PVE::Cluster;
use PVE::INotify;

our @EXPORT_OK = qw(belongs_here disks_in_snapshot node_of owner_of volids_in_use);

my $DISK_KEY = qr/(?:ide|sata|scsi|virtio|efidisk|tpmstate|mp)\d+|rootfs|vmstate/;

sub owner_of($name) {
    return ($name =~ /\A(?:snap\.[^.]+\.)?(?:vm|base)-(\d+)-/)[0];
}

my sub guest_of($name) {
    return PVE::Cluster::get_vmlist()->{ids}{ owner_of($name) // '' };
}

# Returns the node that has the guest's config, if there is such a guest.
sub node_of($name) {
    return (guest_of($name) // {})->{node};
}

sub belongs_here($name) {
    return (node_of($name) // '') eq PVE::INotify::nodename();
}

# Returns the keys and values of each section, with the present state under ''.
# The modules that parse these files depend on PVE::Storage, and know only the
# guests of this node, so the file is read here.
my sub read_config($name) {
    my $guest = guest_of($name) // return {};
    my $kind = $guest->{type} eq 'lxc' ? 'lxc' : 'qemu-server';
    my $path = "/etc/pve/nodes/$guest->{node}/$kind/" . owner_of($name) . '.conf';
    my ($section, %config) = ('');

    open(my $file, '<', $path) or do {
        return {} if $!{ENOENT};
        die "rbdma: cannot read $path: $!\n";
    };
    while (my $line = <$file>) {
        $section = $1 if $line =~ /\A\[(.+)\]/;
        $config{$section}{$1} = $2 if $line =~ /\A([\w-]+):\s*(.*\S)/;
    }
    return \%config;
}

# Returns the section's disks that are on the same server, whatever their storage.
my sub disks_in($scfg, $section) {
    my $storages = PVE::Storage::config()->{ids};
    my @disks;

    for my $key (sort grep { /\A$DISK_KEY\z/ } keys %$section) {
        my ($volid, $storeid, $name) = $section->{$key} =~
            m{(?:\A|,)(?:file=|volume=)?(([\w.-]+):(?:[\w.-]+/)?([\w.-]+))(?:,|\z)}a
            or next;
        my $storage = $storages->{$storeid} // next;

        next if $storage->{type} ne 'rbdma' || $storage->{server} ne $scfg->{server};
        push @disks, { key => $key, volid => $volid, name => $name };
    }
    return @disks;
}

# Returns each volid under which the guest, or one of its snapshots, has the volume
# attached. An "unused" entry does not count.
sub volids_in_use($scfg, $name) {
    return map { $_->{volid} } grep { $_->{name} eq $name }
        map { disks_in($scfg, $_) } values read_config($name)->%*;
}

# While Proxmox takes that snapshot of the volume's VM, this returns the names of
# all the volumes on the server that it is going to include. A container's snapshot
# for a backup leaves some volumes out, so none are returned for a container.
sub disks_in_snapshot($scfg, $name, $snapshot) {
    my $section = read_config($name)->{$snapshot} // return;

    return if ($section->{snapstate} // '') ne 'prepare' || $section->{rootfs};
    return map { $_->{name} } grep {
        $_->{key} ne 'vmstate' && $section->{ $_->{key} } !~ /(?:\A|,)media=cdrom\b/
    } disks_in($scfg, $section);
}

1;
