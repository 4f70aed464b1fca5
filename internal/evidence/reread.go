package evidence

import (
	"context"
	"errors"
	"io"
	"time"

	"dvsniff/capture"
	"dvsniff/reassembly"
)

// Rereading says how the files were read the first time.
type Rereading struct {
	Files   []string
	Offsets []time.Duration // by input, from its clock to the timeline
	Options reassembly.Options
	Packets uint64 // the files may have grown since
}

// reread goes through the files again, and lets an assembler say which connection each packet belongs to.
func (c *Case) reread(again Rereading, write func(*reassembly.Packet) error) error {
	files, err := capture.Open(again.Files, capture.Options{})
	if err != nil {
		return err
	}
	defer files.Close()
	files.Align(again.Offsets)
	inputs := files.Inputs()
	chosen := selection{}
	assembler := reassembly.NewAssembler(chosen, again.Options)
	var held fragments
	var latest uint64
	for left := again.Packets; left > 0; {
		batch, err := files.Next(context.Background())
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return err
		}
		for i := 0; i < len(batch.Packets) && left > 0; i, left = i+1, left-1 {
			p := &batch.Packets[i]
			aligned := *p
			aligned.At.Time += int64(batch.Offset)
			placement := assembler.Packet(&aligned)
			if placement.Conn > latest {
				if latest = placement.Conn; c.wanted[c.starts[start{inputs[p.At.Input].Name, p.At.Packet}]] {
					chosen[latest] = true
				}
			}
			earlier := held.place(p, placement, assembler)
			if !chosen[placement.Conn] {
				continue
			}
			for _, packet := range append(earlier, p) {
				if err := write(packet); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// selection holds the connections to write. As a reassembly.Handler, it keeps them in the table and reads nothing.
type selection map[uint64]bool

func (s selection) Open(c *reassembly.Conn) reassembly.Stream {
	if s[c.ID] {
		c.Pin()
	} else {
		c.Ignore()
	}
	return s
}

func (selection) LimitReached(reassembly.Limit, *reassembly.Conn, reassembly.Position) {}
func (selection) Advance(time.Duration)                                                {}
func (selection) Data(reassembly.Side, []byte, reassembly.Position)                    {}
func (selection) Gap(reassembly.Side, int64, reassembly.Position)                      {}
func (selection) Close(reassembly.End)                                                 {}
