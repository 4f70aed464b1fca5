//go:build unix

package command

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"runtime"
	"slices"
	"strconv"
	"syscall"
)

// darwinMaxGroups is the most that macOS lets a process set.
const darwinMaxGroups = 16

// account is the user who called sudo.
type account struct {
	user, group int
	groups      []int
	name, home  string // "" if unknown
}

// LeaveSudo makes this whole process the user who called sudo, for good, if it was started so. Root then writes no file in a
// folder that the command can change, and the files belong to that user.
func LeaveSudo() error {
	id := os.Getenv("SUDO_UID")
	if os.Geteuid() != 0 || id == "" || id == "0" {
		return nil
	}
	a, err := sudoCaller()
	if err == nil {
		err = a.become()
	}
	if err != nil {
		return fmt.Errorf("cannot become user %s, who called sudo: %w; to run the command as root, unset SUDO_UID", id, err)
	}
	return nil
}

// sudoCaller goes by sudo's variables alone for a user who cannot be looked up, as a static binary cannot in LDAP.
func sudoCaller() (*account, error) {
	uid, uidErr := strconv.ParseUint(os.Getenv("SUDO_UID"), 10, 31)
	gid, gidErr := strconv.ParseUint(os.Getenv("SUDO_GID"), 10, 31)
	if uidErr != nil || gidErr != nil {
		return nil, errors.New("SUDO_UID and SUDO_GID are not both numbers")
	}
	a := &account{user: int(uid), group: int(gid), groups: []int{int(gid)}, name: os.Getenv("SUDO_USER"), home: os.Getenv("SUDO_HOME")}
	if known, err := user.LookupId(strconv.Itoa(a.user)); err == nil {
		a.name, a.home = known.Username, known.HomeDir
		ids, _ := known.GroupIds() // Fewer groups are only fewer rights.
		for _, id := range ids {
			if group, err := strconv.Atoi(id); err == nil && !slices.Contains(a.groups, group) {
				a.groups = append(a.groups, group)
			}
		}
	}
	if runtime.GOOS == "darwin" {
		a.groups = a.groups[:min(len(a.groups), darwinMaxGroups)]
	}
	return a, nil
}

func (a *account) become() error {
	if err := syscall.Setgroups(a.groups); err != nil {
		return os.NewSyscallError("setgroups", err)
	}
	if err := syscall.Setgid(a.group); err != nil {
		return os.NewSyscallError("setgid", err)
	}
	if err := syscall.Setuid(a.user); err != nil {
		return os.NewSyscallError("setuid", err)
	}
	return errors.Join(setVariable("HOME", a.home), setVariable("USER", a.name), setVariable("LOGNAME", a.name))
}

// setVariable leaves none rather than root's.
func setVariable(name, value string) error {
	if value == "" {
		return os.Unsetenv(name)
	}
	return os.Setenv(name, value)
}
