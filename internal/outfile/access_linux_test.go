package outfile

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"golang.org/x/sys/unix"
)

const otherUser, otherGroup = 4242, 4343

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func oldFile(t *testing.T, bits fs.FileMode) string {
	t.Helper()
	name := filepath.Join(t.TempDir(), "report.json")
	must(t, errors.Join(os.WriteFile(name, nil, bits), os.Chmod(name, bits)))
	return name
}

func replace(name string, mode fs.FileMode) error {
	return Write(name, mode, func(io.Writer) error { return nil })
}

func expectAccess(t *testing.T, name string, bits fs.FileMode, user, group int) {
	t.Helper()
	var stat unix.Stat_t
	must(t, unix.Stat(name, &stat))
	if got := fs.FileMode(stat.Mode).Perm(); got != bits || int(stat.Uid) != user || int(stat.Gid) != group {
		t.Errorf("the file is %v of %d:%d, want %v of %d:%d", got, stat.Uid, stat.Gid, bits, user, group)
	}
}

func TestReplacementKeepsThePermissions(t *testing.T) {
	for _, c := range []struct{ old, mode, want fs.FileMode }{
		{0o600, Public, 0o600}, {0o640, Public, 0o640}, {0o664, Public, 0o664}, {0o644, Private, 0o600}, {0o400, Private, 0o400},
	} {
		name := oldFile(t, c.old)
		p, err := Create(name, c.mode)
		must(t, err)
		expectAccess(t, p.file.Name(), c.want, os.Geteuid(), os.Getegid())
		must(t, p.Commit(nil))
		expectAccess(t, name, c.want, os.Geteuid(), os.Getegid())
	}
}

func TestRestrictionDuringTheRunIsKept(t *testing.T) {
	name := oldFile(t, 0o644)
	p, err := Create(name, Public)
	must(t, err)
	must(t, os.Chmod(name, 0o600))
	must(t, p.Commit(nil))
	expectAccess(t, name, 0o600, os.Geteuid(), os.Getegid())
}

func foreignFile(t *testing.T, bits fs.FileMode) string {
	t.Helper()
	name := oldFile(t, bits)
	if err := os.Chown(name, otherUser, otherGroup); err != nil {
		t.Skipf("needs to give a file away: %v", err)
	}
	return name
}

func TestOnlyAReportKeepsItsOwners(t *testing.T) {
	name := foreignFile(t, 0o640)
	must(t, replace(name, Public))
	expectAccess(t, name, 0o640, otherUser, otherGroup)
	must(t, replace(name, Private))
	expectAccess(t, name, 0o600, os.Geteuid(), os.Getegid())
}

func TestGroupThatCannotBeKeptLosesItsBits(t *testing.T) {
	for old, want := range map[fs.FileMode]fs.FileMode{0o640: 0o600, 0o664: 0o604, 0o604: 0o600} {
		name, done := foreignFile(t, old), make(chan error)
		go func() {
			runtime.LockOSThread() // The thread gives up its capabilities, and ends with the goroutine.
			var none [2]unix.CapUserData
			done <- errors.Join(unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]), replace(name, Public))
		}()
		must(t, <-done)
		expectAccess(t, name, want, os.Geteuid(), os.Getegid())
	}
}

func TestReplacementHasTheOldACLAndNotItsFolders(t *testing.T) {
	// The owner may write, user 4242 may read, and the group and others may do nothing.
	list := []byte("\x02\x00\x00\x00" + "\x01\x00\x06\x00\xff\xff\xff\xff" + "\x02\x00\x04\x00\x92\x10\x00\x00" +
		"\x04\x00\x00\x00\xff\xff\xff\xff" + "\x10\x00\x04\x00\xff\xff\xff\xff" + "\x20\x00\x00\x00\xff\xff\xff\xff")
	listed, plain := oldFile(t, 0o640), oldFile(t, 0o640)
	if err := unix.Setxattr(listed, aclAttribute, list, 0); err != nil {
		t.Skipf("needs a file system with ACLs: %v", err)
	}
	must(t, unix.Setxattr(filepath.Dir(plain), "system.posix_acl_default", list, 0))
	must(t, errors.Join(replace(listed, Public), replace(plain, Public)))
	got := make([]byte, len(list))
	if _, err := unix.Getxattr(listed, aclAttribute, got); err != nil || !bytes.Equal(got, list) {
		t.Errorf("the list is %x, %v", got, err)
	}
	if hasACL(plain) {
		t.Error("the folder's list lets a new user read")
	}
}
