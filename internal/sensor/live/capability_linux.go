//go:build !libpcap

package live

import (
	"runtime"

	"golang.org/x/sys/unix"
)

// withNetRaw calls f with CAP_NET_RAW in effect, if the process is permitted it. The image's binary has it only as
// permitted, since Linux refuses to run a file that has it as effective in a container that lacks it.
func withNetRaw(f func()) {
	runtime.LockOSThread() // Capabilities belong to a thread.
	defer runtime.UnlockOSThread()
	const netRaw = 1 << unix.CAP_NET_RAW
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var before [2]unix.CapUserData
	if unix.Capget(&header, &before[0]) == nil && before[0].Permitted&^before[0].Effective&netRaw != 0 {
		raised := before
		raised[0].Effective |= netRaw
		if unix.Capset(&header, &raised[0]) == nil {
			defer unix.Capset(&header, &before[0]) //nolint:errcheck // Lowering is always allowed.
		}
	}
	f()
}
