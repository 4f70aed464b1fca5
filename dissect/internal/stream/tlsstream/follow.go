package tlsstream

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
)

const (
	// probeLength is how much of a file may pass without an entry before it is refused unread.
	probeLength = 4 << 20
	// markLength covers more than a line, so that rewritten content cannot match by chance.
	markLength = 512

	howToGetKeylog = "give the file that the client or server writes when SSLKEYLOGFILE is set"
)

// Follow reads the key log at path now, and again from where it stopped whenever a secret is missing. It may be called
// for several files. See Live for pipes.
func (k *Keys) Follow(path string) error {
	if k == nil {
		return fmt.Errorf("key log %s: there is no Keys to read it into", path)
	}
	err := k.follow(path)
	if err == nil {
		k.given = true
		return nil
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("key log %s: %w; check the path, or create it empty if it is yet to be written", path, err)
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("key log %s: %w; run as a user who may read it", path, err)
	default:
		return fmt.Errorf("key log %s: %w; %s", path, err, howToGetKeylog)
	}
}

func (k *Keys) follow(path string) error {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return err
	case info.IsDir():
		return errors.New("it is a folder")
	case k.Live && info.Mode()&fs.ModeNamedPipe != 0:
		return k.followPipe(path)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		defer file.Close()
		return readFirst(newKeylogParser(k), file)
	}
	f := &followedFile{path: path, file: file, parser: newKeylogParser(k)}
	if err := readFirst(f.parser, f); err != nil {
		file.Close()
		return err
	}
	k.files = append(k.files, f)
	return nil
}

// readFirst reads r to its end, unless it turns out to be no key log.
func readFirst(p *keylogParser, r io.Reader) error {
	if err := p.readFrom(io.LimitReader(r, probeLength)); err != nil {
		return err
	}
	switch {
	case !p.isForeign():
		return p.readFrom(r)
	case p.sawPrivateKey:
		return errors.New("it is a PEM private key, which cannot decrypt forward-secret TLS")
	default:
		return errors.New("it has no line of the form LABEL CLIENT_RANDOM SECRET")
	}
}

// refresh reads what has been written since the last time. Read errors are dropped: the next call tries again, and a
// session whose secret never comes says so.
func (k *Keys) refresh() {
	for _, f := range k.files {
		f.catchUp()
		if f.reopenIfReplaced() {
			f.catchUp()
		}
	}
	k.drainPipes()
}

// followedFile reads on in a regular file.
type followedFile struct {
	path   string
	file   *os.File
	parser *keylogParser
	offset int64
	mark   []byte // the bytes just before offset
}

func (f *followedFile) Read(buf []byte) (int, error) {
	n, err := f.file.ReadAt(buf, f.offset)
	f.offset += int64(n)
	f.mark = append(f.mark, buf[max(0, n-markLength):n]...)
	f.mark = f.mark[max(0, len(f.mark)-markLength):]
	return n, err
}

func (f *followedFile) catchUp() {
	// The size cannot reveal a file that was truncated and has grown back, but the content does.
	var buf [markLength + 1]byte
	n, _ := f.file.ReadAt(buf[:], f.offset-int64(len(f.mark)))
	switch {
	case !bytes.HasPrefix(buf[:n], f.mark):
		f.rewind()
	case n == len(f.mark):
		return
	}
	_ = f.parser.readFrom(f)
}

func (f *followedFile) reopenIfReplaced() bool {
	named, err := os.Stat(f.path)
	if err != nil || !named.Mode().IsRegular() {
		return false
	}
	if open, err := f.file.Stat(); err == nil && os.SameFile(open, named) {
		return false
	}
	file, err := os.Open(f.path)
	if err != nil {
		return false
	}
	f.file.Close()
	f.file = file
	f.rewind()
	return true
}

func (f *followedFile) rewind() {
	f.offset, f.mark, f.parser = 0, nil, newKeylogParser(f.parser.keys)
}
