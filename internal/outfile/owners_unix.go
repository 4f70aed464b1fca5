//go:build unix

package outfile

import (
	"io/fs"
	"syscall"
)

func ownersOf(info fs.FileInfo) (user, group int) {
	stat := info.Sys().(*syscall.Stat_t)
	return int(stat.Uid), int(stat.Gid)
}
