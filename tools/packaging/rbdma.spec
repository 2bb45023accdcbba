# SPDX-License-Identifier: GPL-2.0
#
# "make rpm" fills in the version. The scriptlets use no systemd macros, so that
# they are the same wherever the packages were built.

Name:           rbdma
Version:        @VERSION@
Release:        1%{?dist}
Summary:        Block devices over RDMA
License:        GPL-2.0-only
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc
BuildRequires:  make
BuildRequires:  pkgconfig(gnutls)
BuildRequires:  pkgconfig(json-c)
BuildRequires:  pkgconfig(libibverbs)
BuildRequires:  pkgconfig(libkmod)
BuildRequires:  pkgconfig(libnl-genl-3.0)
BuildRequires:  pkgconfig(librdmacm)
BuildRequires:  pkgconfig(libsystemd)
BuildRequires:  pkgconfig(libudev)
BuildRequires:  pkgconfig(mount)
BuildRequires:  pkgconfig(smartcols)
BuildRequires:  pkgconfig(uuid)
BuildRequires:  pkgconfig(zlib)
BuildRequires:  python3-sphinx

%global about %{expand:
rbdma gives hypervisor hosts the zvols and RAID LUNs of a storage server as
local disks, over InfiniBand, RoCE or iWARP. The server can restart under
running virtual machines, and two hosts cannot write one disk by accident.}

%description %{about}

%package dkms
Summary:        Block devices over RDMA: kernel modules (DKMS)
BuildArch:      noarch
Requires:       dkms >= 3.0.4
Requires(preun): dkms

%description dkms %{about}

This package holds the source of the server and host modules. DKMS builds
them for kernels whose headers are installed.

%package tools
Summary:        Block devices over RDMA: command and service
Requires:       %{name}-dkms = %{version}-%{release}
Requires:       kmod
Requires:       libgnutls.so.30()(64bit)
Requires:       libkmod.so.2()(64bit)
Requires:       libmount.so.1()(64bit)
Requires(post): systemd
Requires(preun): systemd

%description tools %{about}

This package holds the rbdma command, the rbdmad service, their systemd units
and udev rules, alert rules for Prometheus, and a dashboard for Grafana.

%package ceph
Summary:        Block devices over RDMA: gateway for Ceph
BuildArch:      noarch
Requires:       %{name}-tools = %{version}-%{release}
Requires:       ceph-common
Requires:       python3-rados
Requires:       python3-rbd

%description ceph %{about}

This package lets a server export RBD images, and keep volumes in Ceph.

%package libvirt
Summary:        Block devices over RDMA: hook for libvirt
BuildArch:      noarch
Requires:       %{name}-tools = %{version}-%{release}
Requires:       python3

%description libvirt %{about}

This package maps a libvirt domain's disks when it starts or migrates in, and
unmaps them when it stops. Its command attaches and detaches disks.

%package pacemaker
Summary:        Block devices over RDMA: resource agents for Pacemaker
BuildArch:      noarch
Requires:       %{name}-tools = %{version}-%{release}
Requires:       resource-agents

%description pacemaker %{about}

This package lets Pacemaker move a server between two machines, and start a
libvirt domain whose host has died.

%prep
%setup -q

%build
%set_build_flags
%make_build BUILD=build tools man

%install
make BUILD=build PREFIX=%{_prefix} DESTDIR=%{buildroot} \
	install-tools install-dkms install-libvirt install-pacemaker install-ceph
install -D -m 644 tools/packaging/rbdma.default \
	%{buildroot}%{_sysconfdir}/default/rbdma

# In an upgrade the old package's preun comes after the new one's post, so the
# new modules are built at the very end. DKMS unloads nothing.
%preun dkms
if [ -n "$(dkms status -m %{name} -v %{version})" ]; then
	dkms remove -m %{name} -v %{version} --all || :
fi

%posttrans dkms
for headers in /lib/modules/*/build; do
	[ -e "$headers/Makefile" ] || continue
	kernel=$(basename "$(dirname "$headers")")
	dkms install -m %{name} -v %{version} -k "$kernel" ||
		echo "rbdma: no modules were built for Linux $kernel" >&2
done

# Never the other units: stopping rbdma.service takes every disk away.
%post tools
if [ "$1" -eq 1 ]; then
	systemctl --no-reload enable rbdmad.service || :
fi

%preun tools
if [ "$1" -eq 0 ]; then
	systemctl --no-reload disable rbdmad.service || :
	if [ -d /run/systemd/system ]; then
		systemctl stop rbdmad.service || :
	fi
fi

%postun tools
if [ "$1" -eq 0 ] && [ -d /run/systemd/system ]; then
	systemctl daemon-reload || :
fi

# This follows the posttrans of the modules, which rbdmad loads.
%posttrans tools
if [ -d /run/systemd/system ]; then
	systemctl daemon-reload || :
	if systemctl --quiet is-enabled rbdmad.service ||
		systemctl --quiet is-active rbdmad.service; then
		systemctl restart rbdmad.service || :
	fi
fi

%files ceph
%license COPYING
%{_prefix}/sbin/rbdma-ceph
%{_datadir}/rbdma-ceph
%{_mandir}/man8/rbdma-ceph.8*

%files dkms
%license COPYING
/usr/src/%{name}-%{version}

%files libvirt
%license COPYING
%{_sysconfdir}/libvirt/hooks/qemu.d/rbdma
%{_prefix}/sbin/rbdma-libvirt
%{_datadir}/rbdma-libvirt
%{_mandir}/man8/rbdma-libvirt.8*

%files pacemaker
%license COPYING
/usr/lib/ocf/resource.d/rbdma

%files tools
%license COPYING
%doc README.md CHANGELOG.md Documentation
%config(noreplace) %{_sysconfdir}/default/rbdma
%{_prefix}/sbin/rbdma
%{_prefix}/sbin/rbdmad
%{_prefix}/lib/systemd/system/rbdma*.service
%{_prefix}/lib/systemd/system/shutdown.target.wants/rbdma-shutdown.service
%{_prefix}/lib/udev/rules.d/*-rbdma*.rules
%{_datadir}/bash-completion/completions/rbdma*
%{_datadir}/rbdma
%{_mandir}/man[58]/rbdma*
%exclude %{_mandir}/man8/rbdma-libvirt.8*
