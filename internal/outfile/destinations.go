package outfile

import (
	"fmt"
	"io/fs"
	"os"
)

// CheckDestinations refuses to write over an input, or twice to one file. Empty names are passed over.
func CheckDestinations(destinations, inputs []string) error {
	for i, name := range destinations {
		for _, earlier := range destinations[:i] {
			switch {
			case name == "" || earlier == "":
			case earlier == name:
				return fmt.Errorf("%s is named as an output twice; give each output a file of its own", name)
			case SamePlace(earlier, name):
				return fmt.Errorf("%s and %s are one file, which is named as an output twice; give each output a file of its own", earlier, name)
			}
		}
	}
	return CheckNotInputs(destinations, inputs)
}

// CheckNotInputs refuses to write over an input.
func CheckNotInputs(destinations, inputs []string) error {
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
	for _, name := range destinations {
		info, err := os.Stat(name)
		for _, source := range sources {
			if err == nil && os.SameFile(info, source) {
				return fmt.Errorf("%s is an input and will not be overwritten; choose another name", name)
			}
		}
	}
	return nil
}
