package dissect_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"dvsniff/dissect"
	w "dvsniff/internal/testkit/wiretest"
)

// copiesOfTraffic are made once, since that takes longer than a case does.
var copiesOfTraffic = sync.OnceValue(func() (files []string) {
	rng := rand.New(rand.NewPCG(0, 0))
	for i := range 100 {
		files = append(files, stored(rng, i%4))
	}
	return files
})

func copyOfTraffic(rng *rand.Rand) string {
	files := copiesOfTraffic()
	return strings.Repeat("x", rng.IntN(2*w.MSS)) + files[rng.IntN(len(files))]
}

// stored returns faulty conversations as a file would hold them: a pcap, or the bytes of both directions or of either.
func stored(rng *rand.Rand, form int) string {
	var file bytes.Buffer
	for range 1 + rng.IntN(2) {
		segments := newConversation(rng, true, false).Segments
		if form == 0 {
			w.WritePcap(&file, segments)
			continue
		}
		for _, s := range segments {
			if form == 1 || (s.Src == segments[0].Src) == (form == 2) {
				file.Write(s.Payload)
			}
		}
	}
	return file.String()
}

// download is a legal conversation in which such a file goes each way, while other scopes with the same numbers as those
// in the file open and close. It also returns where the files are.
func download(rng *rand.Rand) (segments []w.Segment, files []int) {
	c := &conversation{rng: rng}
	c.ACKEvery = rng.IntN(3)
	c.connector = c.socket(w.Connector)
	s := c.connector
	s.Connect(1, "farm")
	s.Connected(1)
	for call := range uint32(1 + rng.IntN(2)) {
		s.Up(1, w.Request(1+call, "\x05{}"))
		other := c.use(uint32(2 + rng.IntN(2)))
		before := rng.IntN(len(other))
		other[:before].run()
		files = append(files, len(c.Segments))
		if rng.IntN(3) == 0 {
			s.Up(1, w.Request(9+call, "\x05"+copyOfTraffic(rng)))
		} else {
			s.Down(1, w.Response(1+call, copyOfTraffic(rng)))
		}
		other[before:].run()
		s.Down(1, w.Finish(1+call))
	}
	s.HangUp(1)
	s.FromServer(w.Finish(1))
	c.use(1).run()
	return c.Segments, files
}

// intoFile loses the start of a file's message, or all that came before some point in it.
func intoFile(rng *rand.Rand, segments []w.Segment, files []int) []w.Segment {
	start := files[rng.IntN(len(files))]
	end := min(len(segments), start+1+rng.IntN(4))
	if sometimes(rng) {
		start = 0
	}
	return slices.Delete(slices.Clone(segments), start, end)
}

func TestCopiesOfTrafficInPayloadsAreNeverAccused(t *testing.T) {
	forSeeds(t, func(rng *rand.Rand, _ bool) ([]w.Segment, string) {
		segments, files := download(rng)
		segments = shuffle(rng, intoFile(rng, segments, files))
		if rng.IntN(4) == 0 && len(segments) > 0 {
			segments = spoil(rng, segments)
		}
		segments = stamp(rng, segments)
		return segments, accusations(analyse(dissect.Options{}, segments))
	})
}

// The file has the requests of a client, and comes from the server.
func TestRolesRecoverFromACopyOfTheOtherSide(t *testing.T) {
	var file []byte
	for scope := range uint32(100) {
		file = w.AppendWebSocket(file, w.Dialer, 0x82, 0x01020304, []byte(w.Connect(1+scope, "farm")))
	}
	var c w.Capture
	s := c.Open(w.Connector)
	s.Connect(1, "farm")
	s.Connected(1)
	late := len(c.Segments) + 1
	s.Down(1, w.Response(1, string(file)))
	s.Down(1, w.Finish(1))
	s.Connect(200, "farm")
	s.Connected(200)
	s.FromServer(w.Response(200, "\x00"))
	r := analyse(dissect.Options{}, c.Segments[late:])
	r.expect(t, dissect.Violation, "connected-twice 200 server")
	if got := r.Connections[0]; got.Dialer != w.Connector || got.Client != dissect.Dialer {
		t.Errorf("the dialer is %s, and the client the %s", got.Dialer, got.Client)
	}
}
