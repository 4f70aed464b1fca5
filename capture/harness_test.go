package capture

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// fields encodes fixed-size values and strings in a byte order.
func fields(order binary.ByteOrder, values ...any) []byte {
	var out []byte
	for _, value := range values {
		switch v := value.(type) {
		case string:
			value = []byte(v)
		case int:
			value = uint32(v)
		}
		out, _ = binary.Append(out, order, value)
	}
	return out
}

// pcapFile has one packet for each time, in seconds, and its data is that number.
func pcapFile(order binary.ByteOrder, magic uint32, seconds ...int) []byte {
	file := fields(order, magic, uint16(2), uint16(4), 0, 0, 0, 276)
	for _, s := range seconds {
		data := fmt.Sprint(s)
		file = append(file, fields(order, s, 5, len(data), 99, data)...)
	}
	return file
}

// pcapOf has one packet with each content, a second apart.
func pcapOf(contents ...string) []byte {
	file := pcapFile(le, magicMicro)
	for i, content := range contents {
		file = append(file, fields(le, 1+i, 5, len(content), len(content), content)...)
	}
	return file
}

func block(order binary.ByteOrder, kind int, values ...any) []byte {
	body := appendPadded(nil, fields(order, values...))
	return fields(order, kind, len(body)+blockOverhead, body, len(body)+blockOverhead)
}

func section(order binary.ByteOrder) []byte {
	return block(order, blockSection, byteOrderMagic, uint16(1), uint16(0), int64(-1))
}

// mixedPcapng has two sections in different byte orders, and one block of every kind that matters.
func mixedPcapng() []byte {
	be := binary.BigEndian
	return slices.Concat(
		section(le),
		block(le, blockInterface, 1, 0),
		block(le, blockInterface, 276, 0, uint16(optionResolution), uint16(1), 0x81, uint16(optionOffset), uint16(8), int64(10)),
		block(le, blockSecrets, secretsTLS, 4, "keys"),
		block(le, blockEnhanced, 0, 0, 7, 1, 60, "a"),
		block(le, 0xbad, "custom"),
		block(le, blockEnhanced, 1, 0, 3, 1, 1, "b"),
		block(le, blockStatistics, 0, 0, 0, uint16(optionInterfaceDrop), uint16(8), uint64(3)),
		section(be),
		block(be, blockInterface, uint16(101), uint16(0), 0),
		block(be, blockSimple, 1, "c"),
	)
}

func store(t *testing.T, folder, name string, content []byte) string {
	t.Helper()
	path := filepath.Join(folder, name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

type reading struct {
	packets []string // "data input:number", then the link type, the length and the time
	secrets string
	inputs  []Input
	skipped []Skipped
}

func readAll(t *testing.T, options Options, names ...string) (reading, error) {
	t.Helper()
	var r reading
	files, err := Open(names, options)
	if err != nil {
		return r, err
	}
	defer files.Close()
	r.skipped = files.Skipped()
	for {
		batch, err := files.Next(t.Context())
		r.inputs = files.Inputs()
		if errors.Is(err, io.EOF) {
			return r, nil
		} else if err != nil {
			return r, err
		}
		r.secrets += string(batch.Secrets)
		for _, p := range batch.Packets {
			r.packets = append(r.packets, fmt.Sprintf("%.8s %d:%d %d %d %d", p.Data, p.At.Input, p.At.Packet, p.Link, p.Length, p.At.Time))
		}
	}
}
