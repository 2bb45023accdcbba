# SPDX-License-Identifier: GPL-2.0
#
# Stands in for Proxmox's cluster. Unless a test says otherwise, both nodes are
# online, and guest 100 is on pve2.
package PVE::Cluster;

use v5.36;

use JSON::PP qw(decode_json);

my sub cluster () {
    open(my $file, '<', '/tmp/cluster.json')
        or return { guests => { 100 => 'pve2' }, online => { pve1 => 1, pve2 => 1 } };
    return decode_json(scalar(<$file>));
}

sub get_vmlist () {
    my $guests = cluster()->{guests};
    my %ids = map { $_ => { node => $guests->{$_}, type => 'qemu' } } keys %$guests;
    return { ids => \%ids };
}

sub get_members () {
    my $online = cluster()->{online};
    return { map { $_ => { online => $online->{$_} } } keys %$online };
}

1;
