package tlsstream

import (
	"io"
	"os"
	"syscall"
)

// maxPipeRead keeps a writer that never pauses from stalling the capture.
const maxPipeRead = 4 << 20

// followedPipe reads a pipe without ever waiting for it.
type followedPipe struct {
	file   *os.File
	parser *keylogParser
}

func (k *Keys) followPipe(path string) error {
	file, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	p := &followedPipe{file: file, parser: newKeylogParser(k)}
	if err := readFirst(p.parser, io.LimitReader(p, maxPipeRead)); err != nil {
		file.Close()
		return err
	}
	k.pipes = append(k.pipes, p)
	return nil
}

// drainPipes must be called even while no secret is missing, since a full pipe blocks the program that logs to it.
func (k *Keys) drainPipes() {
	for _, p := range k.pipes {
		_ = p.parser.readFrom(io.LimitReader(p, maxPipeRead)) // as in refresh
	}
}
