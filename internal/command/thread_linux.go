package command

import (
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// dieWithParent keeps a command from outliving a dvsniff that is killed.
func dieWithParent(attributes *syscall.SysProcAttr) { attributes.Pdeathsig = syscall.SIGKILL }

// withholdRights clears this thread's inheritable capabilities, and with them its ambient ones. A change of user leaves the
// former, and a user may have been given the latter so as to capture.
func withholdRights() error {
	header, sets := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, [2]unix.CapUserData{}
	if err := unix.Capget(&header, &sets[0]); err != nil {
		return os.NewSyscallError("capget", err)
	}
	if sets[0].Inheritable|sets[1].Inheritable == 0 {
		return nil
	}
	sets[0].Inheritable, sets[1].Inheritable = 0, 0
	return os.NewSyscallError("capset", unix.Capset(&header, &sets[0]))
}
