# SPDX-License-Identifier: GPL-2.0
#
# Proxmox VE storage on an rbdma pool. All of the work is the rbdma command's.
package PVE::Storage::Custom::RbdmaPlugin;

use v5.36;

use Cwd qw(realpath);
use JSON::PP qw(decode_json);
use POSIX qw(ceil);

use PVE::Cluster;
use PVE::INotify;
use PVE::Storage::Custom::Rbdma::Standby;
use PVE::Storage::Plugin;
use PVE::Tools qw(run_command);

use base qw(PVE::Storage::Plugin);

use constant {
    NEWEST_API => 15,
    # rbdma's exit statuses.
    NOT_FOUND => 3,
    BUSY => 4,
    DEGRADED => 7,
    # Proxmox allows no dot in a snapshot's name, so no user's is called this.
    BASE_SNAPSHOT => 'rbdma.base',
    STATUS_SECONDS => 10,
    STRAY_SECONDS => 60,
    # By then another node's pvestatd has unmapped what was left active there.
    PATIENCE_SECONDS => 90,
    RETRY_SECONDS => 5,
    # Autostart is tried once, and a server boots more slowly than its hosts.
    MAP_SECONDS => 300,
};

# The volumes that this task has made, by their paths.
my %allocated;

# Proxmox's daemons run with -T. All that reaches a command passes through here.
my sub clean($text) {
    return $1 if $text =~ /\A([\w.\/-]+)\z/a;
    die "rbdma: '$text' is not a valid name\n";
}

# Other programs on the server take snapshots too, with any name that ZFS allows.
my sub clean_snapshot($text) {
    return $1 if $text =~ /\A([\w.: -]+)\z/a;
    die "rbdma: '$text' is not a valid name\n";
}

my sub clean_word($word) {
    my ($volume, $snapshot) = split(/\@/, $word, 2);
    return join('@', clean($volume), map { clean_snapshot($_) } $snapshot // ());
}

# Returns its exit status, what it printed, and its complaint.
my sub attempt($words) {
    my ($output, $errors) = ('', '');
    my $status = run_command(
        ['/usr/sbin/rbdma', map { clean_word($_) } @$words],
        outfunc => sub ($line) { $output .= "$line\n" },
        errfunc => sub ($line) { $errors .= "$line\n" },
        noerr => 1,
    );
    return ($status, $output, $errors || "rbdma failed with status $status\n");
}

# Returns what it printed. One exit status besides 0 may be tolerated.
my sub rbdma($words, $tolerated = 0) {
    my ($status, $output, $errors) = attempt($words);

    return $output if !$status || $status == $tolerated;
    die $errors;
}

my sub volume_words($scfg, $verb, $name, @rest) {
    return ['volume', $verb, "$scfg->{server}/$name", @rest, '--pool', $scfg->{pool}];
}

my sub volume(@arguments) {
    return rbdma(volume_words(@arguments));
}

# Proxmox repeats a removal that was cut short, so it need not exist. A pool that
# is missing has the same exit status, but each caller has listed the pool before.
my sub remove($scfg, $name, @rest) {
    return rbdma(volume_words($scfg, 'rm', $name, @rest), NOT_FOUND);
}

my sub list($scfg, $name = undef, @rest) {
    my $json = eval {
        rbdma([
            'volume', 'ls', join('/', $scfg->{server}, $name // ()), @rest,
            '--pool', $scfg->{pool}, '--json',
        ]);
    };
    # A pool that is missing has the same exit status.
    die $@ if !defined($json) && $@ !~ /there is no volume/;
    return @{ decode_json($json // '[]') };
}

my sub need($scfg, $name, @rest) {
    my ($volume) = list($scfg, $name, @rest);
    return $volume // die "rbdma: there is no volume $name\n";
}

my sub link_of($scfg, $name) {
    return clean("/dev/rbdma/$scfg->{server}/$name");
}

my sub unmap($scfg, $name) {
    return rbdma(['unmap', "$scfg->{server}/$name"]);
}

# For contents that are about to be thrown away, so that lost writes do not
# matter. The server refuses the next step if the disk is still mapped.
my sub unmap_to_discard($scfg, $name) {
    eval { unmap($scfg, $name) };
    warn $@ if $@ && -e link_of($scfg, $name);
    return;
}

# "Move disk" only warns if the new volume's deactivation fails, and goes on to
# delete the source. So if that copy has lost writes, this ends the whole task.
my sub unmap_new($scfg, $name) {
    my ($status, $output, $errors) =
        attempt(['unmap', "$scfg->{server}/$name", '--json']);

    return if !$status;
    die $errors if !grep { $_->{lost_writes} } decode_json($output || '[]')->@*;
    print STDERR $errors, "TASK ERROR: the copy onto $name is incomplete. Its source"
        . " is intact; if it is no longer listed, run 'qm rescan' or 'pct rescan'.\n";
    POSIX::_exit(1);
}

my sub owner_of($name) {
    return ($name =~ /\A(?:snap\.[^.]+\.)?(?:vm|base)-(\d+)-/)[0];
}

# The node that has the config of the volume's guest, if there is such a guest.
my sub node_of($name) {
    my $guest = PVE::Cluster::get_vmlist()->{ids}{ owner_of($name) // '' };
    return $guest ? $guest->{node} : undef;
}

my sub belongs_here($name) {
    return (node_of($name) // '') eq PVE::INotify::nodename();
}

# Proxmox sets this in the task that starts a VM for a live migration. Containers
# are stopped, and their volumes deactivated, before they move.
my sub is_migrating_in() {
    return length($ENV{PVE_MIGRATED_FROM} // '');
}

# HA moves a guest's config only after it has fenced the old node, so the guest's
# own node may replace a silent writer. While that node is in the cluster no other
# may: it may only have lost its way to the server, and its guest waits for that.
my sub takeover_flags($name) {
    return '--handover' if is_migrating_in();
    return '--failover' if belongs_here($name);
    my $member = (PVE::Cluster::get_members() // {})->{ node_of($name) // '' };
    return $member && $member->{online} ? () : '--failover';
}

# A guest that has just moved here may have left an idle map on its old node.
my sub map_writable($scfg, $name) {
    my $deadline = time() + (belongs_here($name) ? PATIENCE_SECONDS : 0);

    while (1) {
        my ($status, undef, $errors) = attempt([
            'map', "$scfg->{server}/$name", '--timeout', MAP_SECONDS,
            takeover_flags($name),
        ]);
        return if !$status;
        die $errors if $status != BUSY || time() >= $deadline;
        sleep(RETRY_SECONDS);
    }
}

# A TPM's state that was kept aside during a migration goes to its volume, once
# the guest is this node's.
my sub settle($scfg, $name) {
    return if !belongs_here($name);
    return PVE::Storage::Custom::Rbdma::Standby::commit(link_of($scfg, $name));
}

# A snapshot is read through a read-only clone, which lasts while it is active.
my sub view($name, $snapshot) {
    return defined($snapshot) ? "snap.$snapshot.$name" : $name;
}

# Of one snapshot, or of all. Only Proxmox's own snapshots have views. A task on
# the server that takes recursive snapshots may have given a view some.
my sub drop_views($scfg, $name, $only = undef) {
    for my $snapshot (map { $_->{snapshots}->@* } list($scfg, $name)) {
        next if !$snapshot->{cloned} || $snapshot->{name} !~ /\A[\w-]{1,40}\z/a;
        next if defined($only) && $snapshot->{name} ne $only;
        unmap($scfg, view($name, $snapshot->{name}));
        remove($scfg, view($name, $snapshot->{name}), '--force');
    }
    return;
}

my sub disks($scfg) {
    my $disks = decode_json(rbdma(['status', '--json'], DEGRADED))->{disks};
    return grep { $_->{server} eq $scfg->{server} && !$_->{persistent} } @$disks;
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

my sub vm_has_open($scfg, $name) {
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

# A new volume's reservation protects a copy by qemu-img, which would not notice
# a full pool. A running VM notices, and may keep its disk mapped for months. One
# volume is done at a time, so that pvestatd is not held up.
my sub thin_one_in_use($scfg, $reserved) {
    my ($name) = grep { vm_has_open($scfg, $_) } @$reserved or return;

    volume($scfg, 'thin', $name, '--timeout', STATUS_SECONDS);
    return;
}

my sub name_of($class, $volname) {
    return ($class->parse_volname($volname))[1];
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

# Proxmox's own plugins define all that is needed, and none may be repeated.
sub properties ($class) {
    return {};
}

sub options ($class) {
    return {
        server => { fixed => 1 },
        pool => { fixed => 1 },
        map { $_ => { optional => 1 } }
            qw(nodes disable content shared bwlimit sparse),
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
    my ($pool) = @{ decode_json(rbdma([
        'volume', 'pools', $scfg->{server}, '--pool', $scfg->{pool},
        '--timeout', STATUS_SECONDS, '--json',
    ])) };
    my ($used, $free) = map { int(clean($_)) } $pool->@{qw(used available)};

    for my $disk (disks($scfg)) {
        eval {
            settle($scfg, $disk->{export});
            unmap_if_stray($disk);
        };
        warn $@ if $@;
    }
    eval { thin_one_in_use($scfg, $pool->{reserved} // []) };
    warn $@ if $@;
    return ($used + $free, $free, $used, 1);
}

sub list_images ($class, $storeid, $scfg, $vmid = undef, $vollist = undef, @) {
    my @images;

    for my $volume (list($scfg)) {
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
            size => int(clean($volume->{size})),
            used => int(clean($volume->{used})),
            ctime => int(clean($volume->{created})),
        };
    }
    return \@images;
}

sub volume_size_info ($class, $scfg, $storeid, $volname, $timeout = undef, @) {
    my (undef, $name, undef, $parent) = $class->parse_volname($volname);
    my $volume = need($scfg, $name, $timeout ? ('--timeout', $timeout) : ());
    my ($size, $used) = map { int(clean($_)) } $volume->@{qw(size used)};
    return wantarray ? ($size, 'raw', $used, $parent) : $size;
}

# A name is the server's, so one that another pool has is taken too.
sub find_free_diskname ($class, $storeid, $scfg, $vmid, @) {
    my $offers = decode_json(rbdma(['discover', $scfg->{server}, '--json']));
    my %taken = map { ($_->{name} =~ s{\A.*/}{}r =~ s/\Abase-/vm-/r => 1) }
        @$offers, list($scfg);
    my $number = 0;

    $number++ while $taken{"vm-$vmid-disk-$number"};
    return "vm-$vmid-disk-$number";
}

# "volume create" succeeds on one that exists, and Proxmox would overwrite that.
sub alloc_image ($class, $storeid, $scfg, $vmid, $format, $name, $kib, @) {
    die "rbdma: only raw images are possible, not $format\n" if $format ne 'raw';
    $name ||= $class->find_free_diskname($storeid, $scfg, $vmid, $format);
    die "rbdma: the name '$name' does not start with vm-$vmid-\n"
        if $name !~ /\Avm-\Q$vmid\E-./;
    die "rbdma: volume $name exists\n" if list($scfg, $name);
    # A backup's fleecing image stays mostly empty, and QEMU sees its errors.
    my $sparse = $scfg->{sparse} || $name =~ /\Avm-\d+-fleece-\d+\z/;

    volume($scfg, 'create', $name, ceil($kib) . 'K', $sparse ? '--sparse' : ());
    $allocated{ link_of($scfg, $name) } = 1;
    return $name;
}

sub free_image ($class, $storeid, $scfg, $volname, @) {
    my $name = name_of($class, $volname);

    drop_views($scfg, $name);
    unmap_to_discard($scfg, $name);
    remove($scfg, $name, '--force');
    return undef;
}

sub activate_volume ($class, $storeid, $scfg, $volname, $snapname = undef, @) {
    my (undef, $name, undef, undef, undef, $is_base) =
        $class->parse_volname($volname);
    my $view = view($name, $snapname);

    volume($scfg, 'clone', "$name\@$snapname", $view, '--ro') if $view ne $name;
    if ($is_base || $view ne $name) {
        rbdma(['map', "$scfg->{server}/$view", '--ro', '--timeout', MAP_SECONDS]);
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
        drop_views($scfg, $name, $snapname);
    } else {
        settle($scfg, $name);
        PVE::Storage::Custom::Rbdma::Standby::discard(link_of($scfg, $name));
        if (delete $allocated{ link_of($scfg, $name) }) {
            unmap_new($scfg, $name);
        } else {
            rbdma(['unmap', "$scfg->{server}/$name"], $is_base ? BUSY : 0);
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
    volume($scfg, 'resize', name_of($class, $volname), ceil($size / 1024) . 'K');
    return $size;
}

sub volume_snapshot ($class, $scfg, $storeid, $volname, $snapshot, @) {
    my $name = name_of($class, $volname);

    die "rbdma: $name has a snapshot $snapshot already\n"
        if $class->volume_snapshot_info($scfg, $storeid, $volname)->{$snapshot};
    settle($scfg, $name);
    volume($scfg, 'snapshot', "$name\@$snapshot");
    return undef;
}

# A container's filesystem is mounted on the node, and has to be frozen there.
sub volume_snapshot_needs_fsfreeze ($class, @) {
    return 1;
}

sub volume_snapshot_info ($class, $scfg, $storeid, $volname, @) {
    my $snapshots = need($scfg, name_of($class, $volname))->{snapshots};
    my %info;

    while (my ($order, $snapshot) = each @$snapshots) {
        $info{ clean_snapshot($snapshot->{name}) } = {
            id => clean_snapshot($snapshot->{name}),
            order => $order,
            timestamp => int(clean($snapshot->{created})),
            'virtual-size' => int(clean($snapshot->{size})),
        };
    }
    return \%info;
}

sub volume_snapshot_delete ($class, $scfg, $storeid, $volname, $snapshot, @) {
    my $name = name_of($class, $volname);

    drop_views($scfg, $name, $snapshot);
    remove($scfg, "$name\@$snapshot");
    return undef;
}

sub volume_rollback_is_possible ($class, $scfg, $storeid, $volname, $snapshot,
    $blockers = undef, @) {
    my $info = $class->volume_snapshot_info($scfg, $storeid, $volname);
    my $goal = $info->{$snapshot}
        // die "rbdma: $volname has no snapshot $snapshot\n";
    my @later = sort { $info->{$a}{order} <=> $info->{$b}{order} }
        grep { $info->{$_}{order} > $goal->{order} } keys %$info;

    push @$blockers, @later if $blockers;
    die "rbdma: $volname has later snapshots than $snapshot: @later\n" if @later;
    return 1;
}

sub volume_snapshot_rollback ($class, $scfg, $storeid, $volname, $snapshot, @) {
    my $name = name_of($class, $volname);

    unmap_to_discard($scfg, $name);
    volume($scfg, 'rollback', "$name\@$snapshot");
    return undef;
}

# Renaming comes last, so that Proxmox can try again under the name it knows.
sub create_base ($class, $storeid, $scfg, $volname, @) {
    my (undef, $name, undef, $parent, undef, $is_base) =
        $class->parse_volname($volname);
    my $base = $name =~ s/\Avm-/base-/r;

    die "rbdma: $name is a template already\n" if $is_base;
    unmap($scfg, $name);
    if (my ($volume) = list($scfg, $name)) {
        volume($scfg, 'thin', $name) if $volume->{reserved};
        remove($scfg, "$name\@" . BASE_SNAPSHOT);
        volume($scfg, 'snapshot', "$name\@" . BASE_SNAPSHOT);
    }
    volume($scfg, 'rename', $name, $base);
    return join('/', $parent // (), $base);
}

sub clone_image ($class, $scfg, $storeid, $volname, $vmid, $snapshot = undef, @) {
    my (undef, $base, undef, undef, undef, $is_base) =
        $class->parse_volname($volname);

    die "rbdma: only a template can have linked clones\n"
        if !$is_base || $snapshot;
    my $name = $class->find_free_diskname($storeid, $scfg, $vmid, 'raw');
    volume($scfg, 'clone', "$base\@" . BASE_SNAPSHOT, $name);
    return "$base/$name";
}

sub rename_volume ($class, $scfg, $storeid, $volname, $vmid, $target = undef, @) {
    my (undef, $name, undef, $parent) = $class->parse_volname($volname);

    $target ||= $class->find_free_diskname($storeid, $scfg, $vmid, 'raw');
    $target = name_of($class, $target);
    unmap($scfg, $name);
    volume($scfg, 'rename', $name, $target);
    return "$storeid:" . join('/', $parent // (), $target);
}

sub volume_has_feature ($class, $scfg, $feature, $storeid, $volname,
    $snapname = undef, @) {
    my $is_base = ($class->parse_volname($volname))[5];
    my @features = $snapname ? qw(snapshot copy)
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
        my $taken = list($scfg, $wanted);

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
