// SPDX-License-Identifier: GPL-2.0
#include <errno.h>

#include "lib/base/status.h"

int exit_status(int result)
{
	switch (result) {
	case 0:
		return STATUS_OK;
	case DEGRADED:
		return STATUS_DEGRADED;
	case -EINVAL:
	case -ERANGE:
		return STATUS_USAGE;
	case -ENOENT:
	case -ENODEV:
	case -ENXIO:
	case -EADDRNOTAVAIL:
		return STATUS_NOT_FOUND;
	case -EBUSY:
	case -EAGAIN:
	case -EUSERS:
	case -EADDRINUSE:
		return STATUS_BUSY;
	case -EPERM:
	case -EACCES:
	case -EROFS:
	case -EKEYREJECTED:
		return STATUS_DENIED;
	case -EHOSTUNREACH:
	case -ENOTCONN:
		return STATUS_UNREACHABLE;
	default:
		return STATUS_FAILURE;
	}
}

int exit_status_error(int status)
{
	static const int errors[] = {
		[STATUS_FAILURE] = EIO,
		[STATUS_USAGE] = EINVAL,
		[STATUS_NOT_FOUND] = ENOENT,
		[STATUS_BUSY] = EBUSY,
		[STATUS_DENIED] = EACCES,
		[STATUS_UNREACHABLE] = EHOSTUNREACH,
	};

	return status >= 0 && status <= STATUS_UNREACHABLE ? -errors[status] :
							     -EIO;
}
