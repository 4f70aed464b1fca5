package outfile

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// CheckDestinations refuses to write over an input, or twice to one file.
func CheckDestinations(destinations, inputs []string) error {
	var sources []fs.FileInfo
	for _, input := range inputs {
		info, err := os.Stat(input)
		if input == "-" {
			info, err = os.Stdin.Stat()
		}
		if err == nil {
			sources = append(sources, info)
		}
	}
	taken := map[string]bool{}
	for _, name := range destinations {
		if name == "" {
			continue
		}
		absolute, _ := filepath.Abs(name) // Creating the file reports the same error.
		if taken[absolute] {
			return fmt.Errorf("%s is named as an output twice; give each output a file of its own", name)
		}
		taken[absolute] = true
		info, err := os.Stat(name)
		for _, source := range sources {
			if err == nil && os.SameFile(info, source) {
				return fmt.Errorf("%s is an input and will not be overwritten; choose another name", name)
			}
		}
	}
	return nil
}
