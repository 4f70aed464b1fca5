//go:build unix && !linux

package command

import "syscall"

// dieWithParent cannot be asked for here.
func dieWithParent(*syscall.SysProcAttr) {}
