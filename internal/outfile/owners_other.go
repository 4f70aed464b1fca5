//go:build !unix

package outfile

import "io/fs"

func ownersOf(fs.FileInfo) (user, group int) { return -1, -1 }
