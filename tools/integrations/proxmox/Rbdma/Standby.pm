# SPDX-License-Identifier: GPL-2.0
#
# A standby copy of a small disk, for the swtpm of a VM that is migrating in.
#
# That swtpm stores the TPM's state while QEMU is still loading the VM. On the
# disk itself, this write would fence the source, and the migration can still
# fail and leave the VM running there. So swtpm gets a device-mapper device that
# leads to a copy in memory. Once the VM is this node's, commit() writes the copy
# to the disk, and makes that same device lead to the disk.
#
# Each function takes the path of the disk, which need not be mapped.
package PVE::Storage::Custom::Rbdma::Standby;

use v5.36;

use Cwd qw(realpath);
use Fcntl qw(LOCK_EX);
use File::Basename qw(basename);
use File::Temp qw(tempfile);

use PVE::Tools qw(run_command);

use constant {
    RUN_DIR => '/run/rbdma',
    # Proxmox gives a TPM 4 MiB. A move from another storage may have rounded up.
    MAX_SECTORS => 64 * 2048,
};

my sub run(@argv) {
    my $output = '';

    run_command(\@argv, outfunc => sub ($line) { $output .= $line });
    return $output;
}

my sub attribute($node, $name) {
    open(my $file, '<', '/sys/block/' . basename($node) . "/$name") or return;
    return (<$file> // '') =~ /\A(\d+)/ ? $1 : undef;
}

my sub resolve($path) {
    return (realpath($path) // '') =~ m{\A(/dev/(?:rbdma|dm-)\d+)\z} ? $1 : undef;
}

# The kernel never uses a disk's sequence number again. So a copy that was left
# behind cannot be taken for that of a later map of the same volume.
my sub name_for($disk) {
    my $sequence = attribute($disk, 'diskseq') // return;
    return "rbdma-standby-$sequence";
}

# Returns the node of that device, if it exists. This does not wait for udev.
my sub node_of($name) {
    opendir(my $disks, '/sys/block') or die "rbdma: /sys/block: $!\n";
    for my $entry (readdir($disks)) {
        my ($node) = $entry =~ /\A(dm-\d+)\z/ or next;
        open(my $file, '<', "/sys/block/$node/dm/name") or next;
        return "/dev/$node" if (<$file> // '') eq "$name\n";
    }
    return;
}

# Returns the loop device that it leads to, until it has been committed.
my sub copy_behind($node) {
    opendir(my $lower, '/sys/block/' . basename($node) . '/slaves') or return;
    my ($loop) = map { /\A(loop\d+)\z/ } readdir($lower);
    return $loop ? "/dev/$loop" : undef;
}

# pvestatd and a task may both come to the same disk. Closing it unlocks.
my sub take_lock() {
    open(my $lock, '>', RUN_DIR . '/standby.lock') or die "rbdma: no lock: $!\n";
    flock($lock, LOCK_EX) or die "rbdma: no lock: $!\n";
    return $lock;
}

my sub table($disk, $device) {
    return ('--table', '0 ' . attribute($disk, 'size') . " linear $device 0");
}

my sub copy($from, $to, @flags) {
    return run('dd', "if=$from", "of=$to", qw(bs=1M iflag=direct status=none), @flags);
}

# A table that is loaded takes effect at the next resume. Until then it only keeps
# the disk open, without which its handover would lapse in a long migration.
my sub load_disk($name, $disk) {
    return run('dmsetup', 'load', $name, table($disk, $disk));
}

# Runs $work with the lock held, if the disk has such a device.
my sub with_device($path, $work) {
    my $disk = resolve($path) // return;
    my $name = name_for($disk) // return;

    return if !node_of($name);
    my $lock = take_lock();
    my $node = node_of($name) // return;
    return $work->($disk, $name, $node);
}

# swtpm may still be on its way out. The device then goes when it closes.
sub discard($path) {
    return with_device($path, sub ($disk, $name, $node) {
        run('dmsetup', 'remove', '--deferred', $name);
    });
}

# Returns the node that swtpm is to open.
sub create($path) {
    my $disk = resolve($path) // die "rbdma: $path is not mapped\n";
    my $name = name_for($disk);

    die "rbdma: $path is too large for the state of a TPM\n"
        if attribute($disk, 'size') > MAX_SECTORS;
    discard($path);

    my $lock = take_lock();
    my (undef, $file) = tempfile('standby.XXXXXX', DIR => RUN_DIR);
    my ($loop) = eval {
        copy($disk, $file);
        run('losetup', '--find', '--show', $file) =~ m{\A(/dev/loop\d+)\z};
    };
    my $error = $@;

    unlink($file);
    die $error || "rbdma: there is no loop device\n" if !$loop;
    $error = eval { run('dmsetup', 'create', $name, table($disk, $loop)); '' } // $@;
    # While it is in use, this only has it freed when its last user has gone.
    run('losetup', '--detach', $loop);
    die $error if $error;
    load_disk($name, $disk);
    return node_of($name);
}

# Every step can be repeated, should an earlier try have been killed.
sub commit($path) {
    return with_device($path, sub ($disk, $name, $node) {
        my $loop = copy_behind($node) // return;

        load_disk($name, $disk);
        run('dmsetup', 'suspend', '--nolockfs', $name);
        my $error = eval { copy($loop, $disk, qw(oflag=direct conv=fsync)); '' } // $@;

        run('dmsetup', 'clear', $name) if $error;
        run('dmsetup', 'resume', $name);
        die $error if $error;
        run('dmsetup', 'remove', '--deferred', $name);
    });
}

# swtpm's writes bypass the disk's own page cache, from which a backup may read.
sub drop_cache($path) {
    return with_device($path, sub ($disk, $name, $node) {
        run('blockdev', '--flushbufs', $disk);
    });
}

1;
