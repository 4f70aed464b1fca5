//go:build unix

package tlsstream

import (
	"io"
	"syscall"
)

// Read gives io.EOF when the pipe is empty for now, where os.File.Read would wait.
func (p *followedPipe) Read(buf []byte) (int, error) {
	raw, err := p.file.SyscallConn()
	if err != nil {
		return 0, err
	}
	var n int
	if err := raw.Control(func(fd uintptr) { n, _ = syscall.Read(int(fd), buf) }); err != nil {
		return 0, err
	}
	if n <= 0 {
		return 0, io.EOF
	}
	return n, nil
}
