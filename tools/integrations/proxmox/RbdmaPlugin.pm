# SPDX-License-Identifier: GPL-2.0
#
# Proxmox VE storage on an rbdma pool. This file has the methods of Proxmox's
# storage API, and the modules under Rbdma/ have the rbdma command do the work.
package PVE::Storage::Custom::RbdmaPlugin;

use v5.36;

use Cwd qw(realpath);
use List::Util qw(max);
use POSIX qw(ceil);

use PVE::Storage::Custom::Rbdma::Command qw(BUSY attempt clean clean_number
    clean_snapshot limited rbdma rbdma_json under_lock);
use PVE::Storage::Custom::Rbdma::Disks qw(START_SECONDS is_migrating_in link_of
    map_read_only map_writable settle tend_disks unmap unmap_new unmap_to_discard
    unmap_unless_shared vm_has_open);
use PVE::Storage::Custom::Rbdma::Guests qw(volids_in_use);
use PVE::Storage::Custom::Rbdma::Snapshots
    qw(delete_snapshot drop_views take_snapshot view);
use PVE::Storage::Custom::Rbdma::Standby;
use PVE::Storage::Custom::Rbdma::Volumes
    qw(change_volume export_names find_volume need_volume pool_volumes remove_volume);
use PVE::Storage::Plugin;
use PVE::Tools qw(run_command);

use base qw(PVE::Storage::Plugin);

use constant {
    NEWEST_API => 15,
    # Proxmox allows no dot in a snapshot's name, so no user's is called this.
    BASE_SNAPSHOT => 'rbdma.base',
    STATUS_SECONDS => 10,
    # Proxmox suggests 3 to 10 s for a size, and fails a start or a backup without
    # one. A busy server needs longer, and a request from the web has 30 s.
    SIZE_SECONDS => 25,
};

# The volumes that this task has made, by their paths.
my %allocated;

my sub name_of($class, $volname) {
    return ($class->parse_volname($volname))[1];
}

# QEMU mirrors only between disks of the same size, which may be any number of
# sectors. So nothing is rounded here, and the server rounds to a sector.
my sub size_text($bytes) {
    return sprintf('%dB', ceil($bytes));
}

# A backup's fleecing image stays mostly empty, and QEMU sees its errors.
my sub provisioning($scfg, $name) {
    return 'thin' if $name =~ /\Avm-\d+-fleece-\d+\z/;
    return $scfg->{'rbdma-provisioning'} if $scfg->{'rbdma-provisioning'};
    return undef if !defined($scfg->{sparse});
    return $scfg->{sparse} ? 'thin' : 'auto';
}

# What the storage does not set is left to the pool's defaults.
my sub create_flags($scfg, $name) {
    my $shared = $scfg->{'rbdma-shared'};
    my %values = (
        provisioning => provisioning($scfg, $name),
        volblocksize => $scfg->{blocksize},
        map { $_ => $scfg->{"rbdma-$_"} } qw(compression iops bandwidth),
    );

    return (
        (map { ("--$_", $values{$_}) } grep { defined($values{$_}) } sort keys %values),
        !defined($shared) ? () : $shared ? '--shared' : '--no-shared',
    );
}

# A new volume's reservation protects a copy by qemu-img, which would not notice
# a full pool. A running VM notices, and may keep its disk mapped for months. One
# volume is done at a time, so that pvestatd is not held up.
my sub thin_one_in_use($scfg, $reserved) {
    my ($name) = grep { vm_has_open($scfg, $_) } @$reserved or return;

    return limited(STATUS_SECONDS, sub { change_volume($scfg, 'thin', $name) });
}

# Proxmox 8 begins a start with the size of the cloud-init drive. It takes any error
# to mean that the drive has to be made, and gives up when that fails too. So this
# waits for a server that is booting, as an activation does.
my sub await_volume($scfg, $name) {
    limited(START_SECONDS, sub {
        rbdma(['wait', $scfg->{server}]);
        attempt(['wait', "$scfg->{server}/$name"])
            if grep { $_ eq $name } export_names($scfg);
    });
    return need_volume($scfg, $name);
}

# After a move or a flatten on the server, a rescan finds the volume under a second
# volid, and adds that to the config as unused. To delete it would destroy the disk.
my sub check_not_in_use_as_other($scfg, $name, $volid) {
    my @volids = volids_in_use($scfg, $name);

    return if !@volids || grep { $_ eq $volid } @volids;
    die "rbdma: $volid is the same volume as $volids[0], which its guest uses\n";
}

# Proxmox warns at each start about any other number than its own.
sub api ($class) {
    my $hosts = PVE::Storage->can('APIVER');
    return $hosts && $hosts->() < NEWEST_API ? $hosts->() : NEWEST_API;
}

sub type ($class) {
    return 'rbdma';
}

sub plugindata ($class) {
    return {
        content => [{ images => 1, rootdir => 1 }, { images => 1 }],
        format => [{ raw => 1 }, 'raw'],
        'sensitive-properties' => {},
    };
}

# Two plugins that define the same property keep all storage from loading, so these
# have a prefix. The other options are those of Proxmox's own plugins.
sub properties ($class) {
    return {
        'rbdma-provisioning' => {
            description => 'How long the space of a new volume is reserved.',
            type => 'string',
            enum => [qw(auto thin thick)],
        },
        'rbdma-compression' => {
            description => 'ZFS compression of new volumes, such as lz4 or zstd.',
            type => 'string',
            pattern => '[a-z][a-z0-9-]*',
        },
        'rbdma-iops' => {
            description => 'Most requests a second to each new volume.',
            type => 'integer',
            minimum => 1,
        },
        'rbdma-bandwidth' => {
            description => 'Most bytes a second for each new volume, as in 200M.',
            type => 'string',
            pattern => '[0-9]+(?:\.[0-9]+)?[KMG]?',
        },
        'rbdma-shared' => {
            description => 'Let several nodes write to each new volume at once.',
            type => 'boolean',
        },
    };
}

sub options ($class) {
    return {
        server => { fixed => 1 },
        pool => { fixed => 1 },
        map { $_ => { optional => 1 } }
            qw(nodes disable content shared bwlimit sparse blocksize),
            keys $class->properties()->%*,
    };
}

# Or a migration would copy each disk onto itself, and then free it.
sub check_config ($class, @arguments) {
    my $config = $class->SUPER::check_config(@arguments);
    $config->{shared} = 1;
    return $config;
}

sub parse_volname ($class, $volname) {
    $volname =~ m{\A(?:(base-(\d+)-[\w.-]+)/)?((base|vm)-(\d+)-[\w.-]+)\z}a
        or die "rbdma: cannot parse the volume name '$volname'\n";
    return ('images', $3, $5, $1, $2, $4 eq 'base', 'raw');
}

sub path ($class, $scfg, $volname, $storeid = undef, $snapname = undef, @) {
    my ($type, $name, $vmid) = $class->parse_volname($volname);
    my $path = link_of($scfg, view($name, $snapname));
    return wantarray ? ($path, $vmid, $type) : $path;
}

sub filesystem_path ($class, $scfg, $volname, $snapname = undef, @) {
    return $class->path($scfg, $volname, undef, $snapname);
}

# These three run every few seconds, and only the last asks the server.
sub activate_storage ($class, @) {
    return 1;
}

sub deactivate_storage ($class, @) {
    return 1;
}

sub status ($class, $storeid, $scfg, @) {
    my ($pool) = rbdma_json([
        'volume', 'pools', $scfg->{server}, '--pool', $scfg->{pool},
        '--timeout', STATUS_SECONDS,
    ])->@*;
    my ($used, $free) = map { clean_number($_) } $pool->@{qw(used available)};

    tend_disks($scfg);
    eval { thin_one_in_use($scfg, $pool->{reserved} // []) };
    warn $@ if $@;
    return ($used + $free, $free, $used, 1);
}

sub list_images ($class, $storeid, $scfg, $vmid = undef, $vollist = undef, @) {
    my @images;

    for my $volume (pool_volumes($scfg)) {
        my $name = clean($volume->{name});
        my ($owner) = $name =~ /\A(?:vm|base)-(\d+)-./ or next;
        my ($base, $snapshot) = split(/@/, $volume->{origin} // '@', 2);
        my $parent = $snapshot eq BASE_SNAPSHOT ? clean($base) : undef;
        my $volid = "$storeid:" . join('/', $parent // (), $name);

        next if $vollist
            ? !grep { $_ eq $volid } @$vollist
            : defined($vmid) && $vmid ne $owner;
        push @images, {
            volid => $volid,
            vmid => $owner,
            format => 'raw',
            parent => $parent,
            size => clean_number($volume->{size}),
            used => clean_number($volume->{used}),
            ctime => clean_number($volume->{created}),
            $volume->{protected} ? (protected => 1) : (),
        };
    }
    return \@images;
}

sub volume_size_info ($class, $scfg, $storeid, $volname, $timeout = undef, @) {
    my (undef, $name, undef, $parent) = $class->parse_volname($volname);
    my $ask = sub { need_volume($scfg, $name) };
    my $volume = $timeout ? limited(max($timeout, SIZE_SECONDS), $ask)
        : $name =~ /\Avm-\d+-cloudinit\z/ ? await_volume($scfg, $name)
        : $ask->();
    my ($size, $used) = map { clean_number($_) } $volume->@{qw(size used)};

    return wantarray ? ($size, 'raw', $used, $parent) : $size;
}

sub get_volume_attribute ($class, $scfg, $storeid, $volname, $attribute, @) {
    return undef if $attribute ne 'protected';
    return need_volume($scfg, name_of($class, $volname))->{protected} ? 1 : 0;
}

sub update_volume_attribute ($class, $scfg, $storeid, $volname, $attribute, $value, @) {
    die "rbdma: a volume has no attribute '$attribute'\n" if $attribute ne 'protected';
    change_volume($scfg, $value ? 'protect' : 'unprotect', name_of($class, $volname));
    return undef;
}

# A name is the server's, so one that another pool has is taken too.
sub find_free_diskname ($class, $storeid, $scfg, $vmid, @) {
    my @names = (export_names($scfg), map { $_->{name} } pool_volumes($scfg));
    my %taken = map { (s/\Abase-/vm-/r => 1) } @names;
    my $number = 0;

    $number++ while $taken{"vm-$vmid-disk-$number"};
    return "vm-$vmid-disk-$number";
}

# "volume create" succeeds on one that exists, and Proxmox would overwrite that.
sub alloc_image ($class, $storeid, $scfg, $vmid, $format, $name, $kib, @) {
    die "rbdma: only raw images are possible, not $format\n" if $format ne 'raw';
    die "rbdma: the name '$name' does not start with vm-$vmid-\n"
        if $name && $name !~ /\Avm-\Q$vmid\E-./;

    return under_lock(sub {
        die "rbdma: volume $name exists\n" if $name && find_volume($scfg, $name);
        $name ||= $class->find_free_diskname($storeid, $scfg, $vmid, $format);
        rbdma([
            'volume', 'create', "$scfg->{server}/$name", size_text($kib * 1024),
            '--pool', $scfg->{pool}, create_flags($scfg, $name),
        ]);
        $allocated{ link_of($scfg, $name) } = 1;
        return $name;
    });
}

sub free_image ($class, $storeid, $scfg, $volname, @) {
    my $name = name_of($class, $volname);

    under_lock(sub {
        if (my $volume = find_volume($scfg, $name)) {
            check_not_in_use_as_other($scfg, $name, "$storeid:$volname");
            drop_views($scfg, $volume);
        }
        unmap_to_discard($scfg, $name);
        remove_volume($scfg, $name, '--force');
    });
    return undef;
}

sub activate_volume ($class, $storeid, $scfg, $volname, $snapname = undef, @) {
    my (undef, $name, undef, undef, undef, $is_base) =
        $class->parse_volname($volname);
    my $view = view($name, $snapname);

    change_volume($scfg, 'clone', "$name\@$snapname", $view, '--ro') if $view ne $name;
    if ($is_base || $view ne $name) {
        map_read_only($scfg, $view);
    } else {
        settle($scfg, $name);
        PVE::Storage::Custom::Rbdma::Standby::drop_cache(link_of($scfg, $name));
        map_writable($scfg, $name);
    }
    return 1;
}

# A template may have other readers on this node.
sub deactivate_volume ($class, $storeid, $scfg, $volname, $snapname = undef, @) {
    my (undef, $name, undef, undef, undef, $is_base) =
        $class->parse_volname($volname);

    if (defined($snapname)) {
        my $volume = find_volume($scfg, $name);

        drop_views($scfg, $volume, $snapname) if $volume;
    } else {
        settle($scfg, $name);
        PVE::Storage::Custom::Rbdma::Standby::discard(link_of($scfg, $name));
        if (delete $allocated{ link_of($scfg, $name) }) {
            unmap_new($scfg, $name);
        } elsif ($is_base) {
            unmap($scfg, $name, BUSY);
        } else {
            unmap_unless_shared($scfg, $name);
        }
    }
    return 1;
}

# For containers, and for programs other than QEMU. swtpm follows no link. It
# is the only such program in a migration, and writes before that is sure to end.
sub map_volume ($class, $storeid, $scfg, $volname, $snapname = undef, @) {
    $class->activate_volume($storeid, $scfg, $volname, $snapname);
    my $link = $class->path($scfg, $volname, $storeid, $snapname);

    return PVE::Storage::Custom::Rbdma::Standby::create($link) if is_migrating_in();
    return clean(realpath($link) // $link);
}

sub volume_resize ($class, $scfg, $storeid, $volname, $size, $running = undef,
    $snapname = undef, @) {
    die "rbdma: a snapshot cannot be resized\n" if defined($snapname);
    change_volume($scfg, 'resize', name_of($class, $volname), size_text($size));
    return $size;
}

sub volume_snapshot ($class, $scfg, $storeid, $volname, $snapshot, @) {
    take_snapshot($scfg, name_of($class, $volname), $snapshot);
    return undef;
}

# A container's filesystem is mounted on the node, and has to be frozen there.
sub volume_snapshot_needs_fsfreeze ($class, @) {
    return 1;
}

sub volume_snapshot_info ($class, $scfg, $storeid, $volname, @) {
    my $snapshots = need_volume($scfg, name_of($class, $volname))->{snapshots};
    my %info;

    while (my ($order, $snapshot) = each @$snapshots) {
        $info{ clean_snapshot($snapshot->{name}) } = {
            id => clean_snapshot($snapshot->{name}),
            order => $order,
            timestamp => clean_number($snapshot->{created}),
            'virtual-size' => clean_number($snapshot->{size}),
        };
    }
    return \%info;
}

sub volume_snapshot_delete ($class, $scfg, $storeid, $volname, $snapshot, @) {
    delete_snapshot($scfg, name_of($class, $volname), $snapshot);
    return undef;
}

# Proxmox asks this of all disks before it stops the guest and rolls back the first.
sub volume_rollback_is_possible ($class, $scfg, $storeid, $volname, $snapshot,
    $blockers = undef, @) {
    my $volume = need_volume($scfg, name_of($class, $volname));
    my @later = map { clean_snapshot($_->{name}) } $volume->{snapshots}->@*;

    die "rbdma: $volname is protected\n" if $volume->{protected};
    shift(@later) while @later && $later[0] ne $snapshot;
    shift(@later) // die "rbdma: $volname has no snapshot $snapshot\n";
    push @$blockers, @later if $blockers;
    die "rbdma: $volname has later snapshots than $snapshot: @later\n" if @later;
    return 1;
}

sub volume_snapshot_rollback ($class, $scfg, $storeid, $volname, $snapshot, @) {
    my $name = name_of($class, $volname);

    unmap_to_discard($scfg, $name);
    change_volume($scfg, 'rollback', "$name\@$snapshot");
    return undef;
}

# Renaming comes last, so that Proxmox can try again under the name it knows.
sub create_base ($class, $storeid, $scfg, $volname, @) {
    my (undef, $name, undef, $parent, undef, $is_base) =
        $class->parse_volname($volname);
    my $base = $name =~ s/\Avm-/base-/r;

    die "rbdma: $name is a template already\n" if $is_base;
    under_lock(sub {
        unmap($scfg, $name);
        if (my $volume = find_volume($scfg, $name)) {
            change_volume($scfg, 'thin', $name) if $volume->{reserved};
            remove_volume($scfg, "$name\@" . BASE_SNAPSHOT)
                if grep { $_->{name} eq BASE_SNAPSHOT } $volume->{snapshots}->@*;
            change_volume($scfg, 'snapshot', "$name\@" . BASE_SNAPSHOT);
        }
        change_volume($scfg, 'rename', $name, $base);
    });
    return join('/', $parent // (), $base);
}

# This is the only copy that Proxmox leaves to a storage. It runs under the lock, so
# there is no time to copy data: the clone shares its blocks with a snapshot.
sub clone_image ($class, $scfg, $storeid, $volname, $vmid, $snapshot = undef, @) {
    my (undef, $source, undef, undef, undef, $is_base) =
        $class->parse_volname($volname);

    die "rbdma: only a template or a snapshot can have linked clones\n"
        if !$is_base && !$snapshot;
    return under_lock(sub {
        my $name = $class->find_free_diskname($storeid, $scfg, $vmid, 'raw');

        change_volume($scfg, 'clone', "$source\@" . ($snapshot || BASE_SNAPSHOT), $name);
        return $snapshot ? $name : "$source/$name";
    });
}

sub rename_volume ($class, $scfg, $storeid, $volname, $vmid, $target = undef, @) {
    my (undef, $name, undef, $parent) = $class->parse_volname($volname);

    under_lock(sub {
        $target ||= $class->find_free_diskname($storeid, $scfg, $vmid, 'raw');
        $target = name_of($class, $target);
        unmap($scfg, $name);
        change_volume($scfg, 'rename', $name, $target);
    });
    return "$storeid:" . join('/', $parent // (), $target);
}

sub volume_has_feature ($class, $scfg, $feature, $storeid, $volname,
    $snapname = undef, @) {
    my $is_base = ($class->parse_volname($volname))[5];
    my @features = $snapname ? qw(snapshot copy clone)
        : $is_base ? qw(clone copy sparseinit)
        : qw(snapshot template copy sparseinit rename);

    return (grep { $_ eq $feature } @features) ? 1 : undef;
}

sub volume_import_formats ($class, $scfg, $storeid, $volname, $snapshot = undef,
    $base_snapshot = undef, $with_snapshots = undef, @) {
    return $with_snapshots || defined($base_snapshot) ? () : ('raw+size');
}

sub volume_export_formats ($class, $scfg, $storeid, $volname, $snapshot = undef,
    @rest) {
    return () if defined($snapshot);
    return $class->volume_import_formats($scfg, $storeid, $volname, undef, @rest);
}

sub volume_export ($class, $scfg, $storeid, $stream, $volname, $format, @rest) {
    die "rbdma: a volume can be exported only as raw+size, with no snapshots\n"
        if !grep { $_ eq $format }
        $class->volume_export_formats($scfg, $storeid, $volname, @rest);
    my $path = $class->map_volume($storeid, $scfg, $volname);

    PVE::Storage::Plugin::write_common_header(
        $stream, scalar($class->volume_size_info($scfg, $storeid, $volname)));
    run_command(['dd', "if=$path", qw(bs=1M iflag=direct status=none)],
        output => '>&' . fileno($stream));
    return undef;
}

sub volume_import ($class, $scfg, $storeid, $stream, $volname, $format,
    $snapshot, $base_snapshot, $with_snapshots, $allow_rename = undef, @) {
    die "rbdma: a volume can be imported only as raw+size, with no snapshots\n"
        if !grep { $_ eq $format } $class->volume_import_formats(
            $scfg, $storeid, $volname, $snapshot, $base_snapshot, $with_snapshots);
    my (undef, $wanted, $vmid, undef, undef, $is_base) =
        $class->parse_volname($volname);
    my $size = clean(PVE::Storage::Plugin::read_common_header($stream));
    my $name = $class->cluster_lock_storage($storeid, 1, undef, sub {
        my $taken = under_lock(sub { find_volume($scfg, $wanted) });

        die "rbdma: volume $wanted exists\n" if $taken && !$allow_rename;
        return $class->alloc_image($storeid, $scfg, $vmid, 'raw',
            $taken ? undef : $wanted =~ s/\Abase-/vm-/r, $size / 1024);
    });

    eval {
        my $path = $class->map_volume($storeid, $scfg, $name);
        run_command(
            ['dd', "of=$path", 'conv=sparse,fsync', qw(bs=1M status=none)],
            input => '<&' . fileno($stream));
        unmap($scfg, $name);
        $name = $class->create_base($storeid, $scfg, $name) if $is_base;
        1;
    } or do {
        my $error = $@;
        eval { $class->free_image($storeid, $scfg, $name) };
        die $error . $@;
    };
    return "$storeid:$name";
}

1;
