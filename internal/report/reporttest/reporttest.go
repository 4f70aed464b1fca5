// Package reporttest makes documents from scripted traffic, for the tests of the recorder and the formats.
package reporttest

import (
	"context"
	"fmt"
	"time"

	"dvsniff/codec"
	"dvsniff/dissect"
	"dvsniff/internal/report"
	w "dvsniff/internal/testkit/wiretest"
)

// Hostile is a JSON string's content that tries to act on a page and on a terminal.
const Hostile = `</script><img src=x onerror=alert(1)>\u001b[2J\u009b\u202e`

// Document analyses a script, and lists its frames too.
func Document(maxListed int, script func(*w.Capture)) *report.Document {
	return Record(report.NewRecorder(report.Options{MaxListed: maxListed, Lists: true, Frames: true}), script)
}

// Record analyses a script with this recorder.
func Record(recorder *report.Recorder, script func(*w.Capture)) *report.Document {
	var c w.Capture
	script(&c)
	source := w.Source(w.Packets(c.Segments, 0))
	recorder.Begin(dissect.Time(source[0].At.Time), nil)
	// None of these can fail without options, key logs or files.
	reader, _ := dissect.NewReader(&source, recorder.Events(), dissect.Options{}, dissect.Hooks{})
	if since, until := recorder.Window(); since != 0 || until != 0 {
		reader.Dissector().SetWindow(since, until)
	}
	_ = reader.Read(context.Background())
	result, _ := reader.Close()
	recorder.End()
	return recorder.Document(&report.Run{Result: result})
}

// HostileRelay has a tunnel with a violation, and a refusal, with Hostile in their names and errors.
func HostileRelay(c *w.Capture) {
	connector := c.Open(w.Connector)
	r := w.OpenRelay(connector, c.Open(w.Acceptor).Accept(Hostile), 1, Hostile)
	r.Up(w.Request(1, "\x05{}"))
	connector.FromServer(w.Response(1, "\x00"))
	connector.Connect(2, "archive")
	connector.FromServer(w.Response(2, "\x01\""+Hostile+"\u202e\""), w.Finish(2))
}

// Refusals has one socket with many refused connects. Every hundredth gets a frame after its finish.
func Refusals(count uint32) func(*w.Capture) {
	return func(c *w.Capture) {
		s := c.Open(w.Connector)
		for scope := uint32(1); scope <= count; scope++ {
			s.Connect(scope, fmt.Sprint("farm-", scope%7))
			s.Refuse(scope, codec.KindMissing)
			if scope%100 == 0 {
				s.FromServer(w.Finish(scope))
			}
		}
	}
}

// These two names differ only at their ends.
const (
	Worker1  = "0b0e7c52-6f1d-4c8a-9d53-7e1f4a6b2c90-worker-1"
	Worker10 = Worker1 + "0"
)

// Outage has two acceptors. One gets a tunnel in which a frame is skipped, and then takes no more connects. The other
// leaves for a while.
func Outage(c *w.Capture) {
	first, tenth, connector := c.Open(w.Acceptor).Accept(Worker1), c.Open("198.51.100.11:43000").Accept(Worker10), c.Open(w.Connector)
	r := w.OpenRelay(connector, first, 2, Worker1)
	r.Up(w.Request(1, "\x05{}"))
	r.Answer(w.Response(1, "\x00lost"))
	r.Down(w.Response(1, "\x00kept"), w.Finish(1))
	c.Wait(2 * time.Second)
	r.Close()
	for scope := uint32(3); scope < 15; scope += 2 {
		connector.Connect(scope, Worker1)
		first.Announce(scope, connector)
		served := w.OpenRelay(connector, tenth, scope+1, Worker10)
		served.Up(w.Request(1, fmt.Sprint("\x05", scope)))
		c.Wait(time.Duration(scope) * 20 * time.Millisecond)
		served.Down(w.Response(1, fmt.Sprint("\x00", scope)), w.Finish(1))
		served.Close()
		c.Wait(time.Second)
	}
	tenth.Close(w.Dialer)
	c.Wait(time.Second)
	connector.Connect(20, Worker10)
	connector.Refuse(20, codec.KindMissing)
	c.Wait(6 * time.Second)
	c.Open("198.51.100.11:43001").Accept(Worker10)
}
