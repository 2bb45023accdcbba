# SPDX-License-Identifier: GPL-2.0
#
# One Proxmox node. Each argument is a JSON array: an operation of PVE::Storage
# and its arguments. It calls the plugin as that would, with tainted values, and
# prints the results as one JSON array.
use v5.36;

use JSON::PP;

local %ENV = (PATH => '/usr/sbin:/usr/bin', %ENV{PVE_MIGRATED_FROM});
local $SIG{__WARN__} = sub ($warning) { die $warning };

require PVE::Storage;

my $plugin = 'PVE::Storage::Custom::RbdmaPlugin';
my $taint = substr($ARGV[0], 0, 0);
my $id = "flash$taint";
my $scfg = {
    $plugin->check_config($id, { server => "nas$taint", pool => $id }, 1, 1)->%*,
    type => 'rbdma',
};

my %id_first = map { $_ => 1 } qw(alloc_image free_image list_images status
    activate_volume deactivate_volume map_volume create_base);

# An offline "move disk". Like qemu-img there, dd calls no fsync.
sub move_disk ($vmid, $mib, $sparse) {
    my ($count) = $mib =~ /(\d+)/;
    local $scfg->{sparse} = $sparse;
    my $name = call('alloc_image', $vmid, 'raw', undef, $count * 1024);

    call('activate_volume', $name, undef, {});
    my ($path) = call('path', $name, undef);
    system(qw(dd if=/dev/zero bs=1M status=none), "count=$count", "of=$path") == 0
        or die "the copy failed\n";
    eval { call('deactivate_volume', $name, undef, {}) };
    print STDERR $@;
    return 'the source is deleted';
}

sub call ($method, @arguments) {
    return move_disk(@arguments) if $method eq 'move_disk';
    return $scfg->{shared} if $method eq 'shared';
    return $plugin->path($scfg, $arguments[0], $id, $arguments[1])
        if $method eq 'path';
    return $plugin->$method($scfg, shift(@arguments), $id, @arguments)
        if $method eq 'volume_has_feature';
    if ($method =~ /\Avolume_(ex|im)port\z/) {
        my ($file) = shift(@arguments) =~ /(.*)/;
        my $mode = $method =~ /ex/ ? '>' : '<';
        open(my $stream, "$mode:raw", $file) or die "$!\n";
        unshift(@arguments, $stream);
    }
    $plugin->activate_storage($id, $scfg, {});
    return $plugin->$method(
        $id_first{$method} ? ($id, $scfg) : ($scfg, $id), @arguments);
}

say encode_json([map { [call(decode_json($_)->@*)] } @ARGV]);
