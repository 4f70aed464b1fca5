//go:build !unix

package tlsstream

import "errors"

func (p *followedPipe) Read([]byte) (int, error) {
	return 0, errors.New("a pipe cannot be followed on this system")
}
