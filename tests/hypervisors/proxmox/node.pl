# SPDX-License-Identifier: GPL-2.0
#
# One task on a Proxmox node. The first argument is a storage's entry, as JSON.
# Each of the others is a JSON array: an operation of PVE::Storage and its
# arguments. It calls the plugin as that would, with tainted values, and prints
# the results as one JSON array, on the last line.
use v5.36;

use JSON::PP;

local %ENV = (PATH => '/usr/sbin:/usr/bin', %ENV{PVE_MIGRATED_FROM});
local $SIG{__WARN__} = sub ($warning) { die $warning };

require PVE::Storage;

my $plugin = 'PVE::Storage::Custom::RbdmaPlugin';
my $taint = substr($ARGV[0], 0, 0);
my $entry = decode_json(shift(@ARGV));

for my $key (keys %$entry) {
    die "the plugin has no option $key\n" if !$plugin->options()->{$key};
    $entry->{$key} .= $taint;
}
my $id = $entry->{pool};
my $scfg = { $plugin->check_config($id, $entry, 1, 1)->%*, type => 'rbdma' };

my %id_first = map { $_ => 1 } qw(alloc_image free_image list_images status
    activate_volume deactivate_volume map_volume create_base);

# Makes a new volume, as a full clone or a move does. Like qemu-img there, dd calls
# no fsync.
sub fill_new ($vmid, $size, $source) {
    my ($bytes) = $size =~ /(\d+)/;
    my $name = call('alloc_image', $vmid, 'raw', undef, $bytes / 1024);

    call('activate_volume', $name, undef, {});
    my ($path) = call('path', $name, undef);
    system(qw(dd bs=1M iflag=count_bytes status=none), 'if=' . $source->(),
        "count=$bytes", "of=$path") == 0 or die "the copy failed\n";
    call('volume_size_info', $name, 10);
    return $name;
}

# Proxmox activates the source twice, and then deactivates neither volume.
sub full_clone ($source, $snapshot, $vmid) {
    call('activate_volume', $source, $snapshot, {});
    return fill_new($vmid, (call('volume_size_info', $source, 10))[0], sub {
        call('activate_volume', $source, $snapshot, {});
        return (call('path', $source, $snapshot))[0];
    });
}

# This is an offline "move disk" from a storage of another kind.
sub move_disk ($vmid, $mib, $sparse) {
    local $scfg->{sparse} = $sparse;
    my $name = fill_new($vmid, $mib << 20, sub { '/dev/zero' });

    eval { call('deactivate_volume', $name, undef, {}) };
    print STDERR $@;
    return 'the source is deleted';
}

sub call ($method, @arguments) {
    return move_disk(@arguments) if $method eq 'move_disk';
    return full_clone(@arguments) if $method eq 'full_clone';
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
