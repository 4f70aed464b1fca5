package outfile

import (
	"io/fs"
	"os"
)

// inheritAccess gives the file the permissions of the one that it replaces, if there is one. No step opens it to
// anyone new, so a step that fails, as on a file system without owners, only leaves it stricter.
func (p *Pending) inheritAccess() {
	old, err := os.Stat(p.target)
	if err != nil {
		return
	}
	_ = p.file.Chmod(old.Mode() & Private)
	if p.mode == Private {
		return
	}
	user, group := ownersOf(old)
	bits := old.Mode().Perm()
	if p.file.Chown(-1, group) != nil {
		bits = withoutGroup(bits)
		if hasACL(p.target) {
			return // It may shut out people whom the bits let in.
		}
	}
	if copyACL(p.file, p.target) == nil {
		_ = p.file.Chmod(bits)
	}
	_ = p.file.Chown(user, -1) // This comes last, since only the owner may do the rest.
}

// withoutGroup is for a file in another group. The old group's members then count as others, and must not gain by it.
func withoutGroup(bits fs.FileMode) fs.FileMode {
	const owner, others = 0o700, 0o007
	return bits&owner | bits&(bits>>3)&others
}
