package outfile

import (
	"cmp"
	"os"
	"path/filepath"
)

// maxLinks ends a loop of symbolic links.
const maxLinks = 40

// Follow returns the name that a chain of symbolic links ends at, even if no file is there yet.
func Follow(name string) string {
	for range maxLinks {
		target, err := os.Readlink(name)
		if err != nil {
			break
		}
		if !filepath.IsAbs(target) {
			folder, _ := filepath.Split(name)
			target = folder + target // Join would cancel a ".." against a folder that is itself a link.
		}
		name = target
	}
	return name
}

// SamePlace reports whether two names lead to one file, or will once it is made.
func SamePlace(a, b string) bool {
	folderA, baseA := filepath.Split(Follow(a))
	folderB, baseB := filepath.Split(Follow(b))
	return a == b || sameFile(a, b) || baseA == baseB && sameFile(cmp.Or(folderA, "."), cmp.Or(folderB, "."))
}

func sameFile(a, b string) bool {
	infoA, errA := os.Stat(a)
	infoB, errB := os.Stat(b)
	return errA == nil && errB == nil && os.SameFile(infoA, infoB)
}
