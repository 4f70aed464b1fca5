//go:build !linux

package outfile

import "os"

func hasACL(string) bool { return false }

func copyACL(*os.File, string) error { return nil }
