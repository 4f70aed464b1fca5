package outfile

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

const (
	aclAttribute = "system.posix_acl_access"
	maxAttribute = 64 << 10
)

func meansNoACL(err error) bool { return errors.Is(err, unix.ENODATA) || errors.Is(err, unix.ENOTSUP) }

func hasACL(name string) bool {
	_, err := unix.Getxattr(name, aclAttribute, nil)
	return !meansNoACL(err)
}

// copyACL replaces the list that a new file has from its folder. Where there is a list, the group bits apply to
// everyone on it.
func copyACL(to *os.File, from string) error {
	if !hasACL(from) {
		if err := unix.Fremovexattr(int(to.Fd()), aclAttribute); !meansNoACL(err) {
			return err
		}
		return nil
	}
	list := make([]byte, maxAttribute)
	size, err := unix.Getxattr(from, aclAttribute, list)
	if err != nil {
		return err
	}
	return unix.Fsetxattr(int(to.Fd()), aclAttribute, list[:size], 0)
}
