package live

import (
	"errors"
	"fmt"
	"os"
	"runtime"
)

var (
	errNoInterface      = errors.New("no such interface; `dvsniff -D` lists them")
	errInterfaceRemoved = errors.New("the interface was removed")
)

func permissionError() error {
	if runtime.GOOS != "linux" {
		return fmt.Errorf("%w; run dvsniff with `sudo`, or as an administrator", os.ErrPermission)
	}
	program, err := os.Executable()
	if err != nil {
		program = "dvsniff"
	}
	return fmt.Errorf("%w; run dvsniff with `sudo`, or grant the right once with `sudo setcap cap_net_raw+ep %s`",
		os.ErrPermission, program)
}
