//go:build !linux

package nettest

import (
	"errors"
	"os"
)

func create() (*os.File, error) { return nil, errors.ErrUnsupported }

func within(*os.File, func()) error { return errors.ErrUnsupported }
