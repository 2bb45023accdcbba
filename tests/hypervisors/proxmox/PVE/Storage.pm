# SPDX-License-Identifier: GPL-2.0
#
# Stands in for Proxmox's module, which loads each custom plugin.
package PVE::Storage;

use v5.36;

require PVE::Storage::Custom::RbdmaPlugin;

# Each storage on the server "nas" is named after its pool.
sub config () {
    my %ids = map { $_ => { type => 'rbdma', server => 'nas', pool => $_ } }
        qw(flash disk);
    return { ids => { %ids, 'local-lvm' => { type => 'lvmthin' } } };
}

1;
