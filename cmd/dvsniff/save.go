package main

import (
	"errors"
	"os"

	"dvsniff/capture"
)

// savedCapture is the file of -w. A write that fails ends the saving, but not the analysis.
type savedCapture struct {
	name   string
	file   *os.File
	writer *capture.Writer
	err    error
}

func createSaved(name string) (*savedCapture, error) {
	if name == "-" {
		return nil, errors.New("-w cannot write to standard output, which has the report; name a file")
	}
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, privateMode)
	if err != nil {
		return nil, writeError(name, err)
	}
	if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
		// A file that was there keeps its old mode.
		if err := file.Chmod(privateMode); err != nil {
			file.Close()
			return nil, writeError(name, err)
		}
	}
	return &savedCapture{name: name, file: file, writer: capture.NewWriter(file)}, nil
}

// write saves a batch and flushes it, so that a finding's packet can be opened while the capture runs.
func (s *savedCapture) write(batch *capture.Batch) {
	if s.err != nil {
		return
	}
	if len(batch.Secrets) > 0 {
		s.err = s.writer.WriteSecrets(batch.Secrets)
	}
	for i := 0; i < len(batch.Packets) && s.err == nil; i++ {
		s.err = s.writer.WritePacket(&batch.Packets[i])
	}
	if s.err == nil {
		s.err = s.writer.Flush()
	}
	if s.err != nil {
		warn("%v; the analysis goes on", writeError(s.name, s.err))
	}
}

func (s *savedCapture) close() error {
	s.write(&capture.Batch{})
	if err := s.file.Close(); s.err == nil {
		s.err = err
	}
	if s.err != nil {
		return writeError(s.name, s.err)
	}
	return nil
}
