package tlsstream

import (
	"slices"
	"strings"
	"testing"

	"dvsniff/reassembly"
)

// chat returns a whole session of two requests and two responses, and the packet of the first request.
func chat(v version) (capture, int) {
	w := established(v)
	first := w.say(client, "ping")
	w.say(server, "pong")
	w.say(client, "again")
	w.say(server, "bye")
	return w.capture, first
}

const wholeChat = "c:ping s:pong c:again s:bye"

func TestHelloSplitAcrossRecords(t *testing.T) {
	w := newScript(tls13, 0x1303)
	for piece := range slices.Chunk(w.clientHello(), 3) {
		w.write(client, handshake, piece)
	}
	for piece := range slices.Chunk(w.serverHello(scriptServerRandom), 3) {
		w.write(server, handshake, piece)
	}
	w.finishServer()
	w.say(server, "before the client has finished")
	w.finishClient()
	w.padding = 100
	w.say(client, "")
	w.say(client, "ends in zeros\x00\x00")
	expectWholeInAnySegments(t, w.capture, "1.3")
	expectWholeInAnySegments(t, w.without("HANDSHAKE"), "1.3")
}

func TestReasonsThatEndBothDirections(t *testing.T) {
	c12, _ := chat(tls12)
	c13, _ := chat(tls13)
	clientOnly := slices.DeleteFunc(slices.Clone(c13.packets), func(p call) bool { return p.from == server })
	compressed := c12.flipping(1, len(c12.packets[1].data)-3, 1)
	for name, test := range map[string]struct {
		capture
		reason string
	}{
		"empty key log":      {c13.without("_"), reasonNoEntry},
		"no traffic secrets": {c13.without("SECRET_0"), reasonNoTrafficSecret},
		"wrong 1.2":          {c12.withWrong("_"), reasonWrongSecret},
		"wrong 1.3":          {c13.withWrong("_"), reasonWrongSecret},
		"wrong traffic only": {c13.withWrong("SECRET_0"), reasonWrongSecret},
		"wrong length":       {capture{packets: c12.packets, keylog: c12.keylog[:79+64]}, reasonWrongSecret},
		"lost ServerHello":   {c13.losing(1, 10, 20), reasonHelloLost},
		"one direction":      {capture{packets: clientOnly}, reasonNoServerHello},
		"no answer":          {capture{packets: c13.packets[:1]}, reasonNoServerHello},
		"answer is not TLS":  {c13.flipping(1, 0, 0x5e), reasonMalformedHello},
		"compression":        {compressed, reasonCompressed},
	} {
		t.Run(name, func(t *testing.T) {
			k := test.decrypt()
			expect(t, "notes", k.notes, []note{{test.reason, true}})
			expect(t, "server name", k.names, []string{testServerName})
			expect(t, "plaintext", k.plaintext(), [2]string{})
			expect(t, "ends", k.ends, []reassembly.End{{Cause: reassembly.Closed}})
		})
	}
}

func TestNoKeySourceGivesUpAtTheServerHello(t *testing.T) {
	c, _ := chat(tls13)
	for _, keys := range []*Keys{nil, {}} {
		d := &Decryptor{Keys: keys}
		s, k := start(d, c.packets[:2])
		expect(t, "notes", k.notes, []note{{reasonNoKeylog, true}})
		feed(s, c.packets[2:])
		d.Advance(0)
		expect(t, "held bytes", d.heldBytes, 0)
		s.Close(bothDrained)
		s.Close(bothDrained)
		expect(t, "calls", k.story(), "")
		expect(t, "closes", len(k.ends), 1)
		expect(t, "closing the keys", keys.Close(), nil)
	}
}

func TestOneDirectionUnreadable(t *testing.T) {
	c, _ := chat(tls13)
	for name, test := range map[string]struct {
		capture
		reason string
	}{
		"missing":                     {c.without("CLIENT_TRAFFIC"), reasonNoTrafficSecret},
		"wrong":                       {c.withWrong("CLIENT_TRAFFIC"), reasonWrongSecret},
		"wrong, no handshake secrets": {c.withWrong("CLIENT_TRAFFIC").without("HANDSHAKE"), reasonWrongSecret},
	} {
		t.Run(name, func(t *testing.T) {
			k := test.decrypt()
			expect(t, "calls", strings.TrimSuffix(k.story(), " c:?"), "c:? s:pong c:? s:bye")
			expect(t, "notes", k.notes, []note{{test.reason, false}})
			expect(t, "drained", k.ends[0].Drained, [2]bool{server: true})
		})
	}
}

func TestWrongSecretIsReportedBeforeTheEnd(t *testing.T) {
	w := established(tls13)
	for range maxFailures {
		w.say(client, "ping")
		w.say(server, "pong")
	}
	_, k := start(&Decryptor{Keys: keysOf(w.withWrong("SECRET_0").keylog)}, w.packets)
	expect(t, "notes", k.notes, []note{{reasonWrongSecret, false}, {reasonWrongSecret, true}})
}

func TestLosses(t *testing.T) {
	c12, ping12 := chat(tls12)
	c13, ping13 := chat(tls13)
	for name, test := range map[string]struct {
		capture
		want string
	}{
		"1.2 inside a record":       {c12.losing(ping12+1, 7, 9), "c:ping s:4 c:again s:bye"},
		"1.2 whole record":          {c12.losing(ping12+1, 0, 0), "c:ping s:? c:again s:? s:bye"},
		"1.3 whole record":          {c13.losing(ping13, 0, 0), "c:? s:pong c:? c:again s:bye"},
		"1.2 inside certificate":    {c12.losing(certificatePacket, 20, 90), wholeChat},
		"1.3 inside certificate":    {c13.losing(certificatePacket, 20, 90), wholeChat},
		"1.2 whole certificate":     {c12.losing(certificatePacket, 0, 0), wholeChat},
		"1.3 whole certificate":     {c13.losing(certificatePacket, 0, 0), wholeChat},
		"1.2 ChangeCipherSpec body": {c12.losing(certificatePacket+1, 5, 0), wholeChat},
		"1.2 client's Finished":     {c12.losing(certificatePacket+2, 0, 0), wholeChat},
		"1.3 client's Finished":     {c13.losing(ping13-1, 0, 0), wholeChat},
		"altered ciphertext":        {c12.flipping(ping12, 15, 1), "c:? s:pong c:again s:bye"},
		"altered version":           {c13.flipping(ping13, 1, 0x40), "c:? s:pong c:? c:again s:bye"},
	} {
		t.Run(name, func(t *testing.T) {
			k := test.decrypt()
			expect(t, "calls", k.story(), test.want)
			expect(t, "notes", k.notes, nil)
			expect(t, "ends", k.ends, []reassembly.End{bothDrained})
		})
	}
}

func TestUnreadableRecord13(t *testing.T) {
	w := established(tls13)
	w.say(client, "ping")
	middle, last := w.say(client, "again"), w.say(client, "bye")
	for name, test := range map[string]struct {
		capture
		want    string
		drained bool
	}{
		"gap inside it":         {w.losing(middle, 7, 9), "c:ping c:? c:bye", true},
		"type altered to a CCS": {w.flipping(middle, 0, 23^20), "c:ping c:? c:bye", true},
		"the last one":          {w.losing(last, 7, 9), "c:ping c:again c:?", false},
	} {
		k := test.decrypt()
		expect(t, name, k.story(), test.want)
		expect(t, name+": drained", k.ends[0].Drained[client], test.drained)
	}
}

func TestRecordsAreFoundAfterALongGapWithKeyUpdates(t *testing.T) {
	w := established(tls13)
	w.say(client, "before")
	kept := len(w.packets)
	for i := range 9000 {
		if w.say(client, "lost"); i%4000 == 1 {
			w.updateKey(client)
		}
	}
	lost := call{from: client}
	for _, p := range w.packets[kept:] {
		lost.gap += int64(len(p.data))
	}
	// A false header that claims more bytes than will ever come must not hide the true one behind it.
	w.packets = append(w.packets[:kept], lost, call{from: client, data: []byte{23, 3, 3, 0x40, 0}})
	w.say(client, "after")
	expect(t, "calls", w.decrypt().story(), "c:before c:? c:after")
}

func TestSearchIsGivenUp(t *testing.T) {
	w := established(tls13)
	w.say(client, "ping")
	noise := call{from: client, data: make([]byte, 1<<20)}
	w.packets = append(w.packets, slices.Repeat([]call{noise}, maxSearchedBytes>>20+1)...)
	w.say(server, "pong")
	w.packets = append(w.packets, call{from: client, gap: 1})
	k := w.decrypt()
	expect(t, "calls", k.story(), "c:ping c:? s:pong c:?")
	expect(t, "notes", k.notes, []note{{reasonRecordsLost, false}})
}

func TestSpentTrialBudgetLeavesWholeStreamsAlone(t *testing.T) {
	w := established(tls13)
	w.updateKey(client)
	w.say(client, "ping")
	s, k := start(&Decryptor{Keys: keysOf(w.keylog), trialDebt: 2 * maxDebtOverall}, w.packets)
	s.Close(bothDrained)
	expectWhole(t, w.capture, k)
}

func TestUnfinishedRecordIsNotDrained(t *testing.T) {
	c, _ := chat(tls13)
	last := &c.packets[len(c.packets)-1]
	last.data = last.data[:10]
	k := c.decrypt()
	expect(t, "calls", k.story(), "c:ping s:pong c:again")
	expect(t, "drained", k.ends[0].Drained, [2]bool{client: true})
}

func TestRenegotiationWithoutItsSecret(t *testing.T) {
	w := established(tls12)
	firstKeylog := w.keylog
	w.say(client, "ping")
	w.shakeHands().say(server, "pong")
	expect(t, "calls with both secrets", w.decrypt().story(), "c:ping s:pong")
	k := decrypt(keysOf(firstKeylog), w.packets)
	expect(t, "calls", k.story(), "c:ping c:? s:?")
	expect(t, "notes", k.notes, []note{{reasonRenegotiated, false}, {reasonRenegotiated, true}})
}

func TestKeyLogCoversEveryHandshake(t *testing.T) {
	w := established(tls12)
	w.say(client, "ping")
	w.shakeHands().say(server, "pong")
	w.shakeHands().say(client, "again")
	s, _ := start(&Decryptor{Keys: keysOf(w.keylog)}, w.packets)
	expect(t, "calls", decrypt(keysOf(string(s.KeyLog())), w.packets).story(), "c:ping s:pong c:again")
}

func TestLooksLikeRecord(t *testing.T) {
	whole := "\x17\x03\x03\x00\x11" + strings.Repeat("x", 17)
	for segment, want := range map[string]bool{
		whole:                     true,
		whole + whole[:9]:         true,
		"\x17\x03\x03\x40\x11abc": true,
		whole + "GET / HTTP/1.1":  false,
		"\x17\x03\x03\x00\x02ab":  false,
		"\x17\x03\x03\xff\xffab":  false,
		"\x16" + whole[1:]:        false,
		"\x17\x03\x03":            false,
		"":                        false,
	} {
		expect(t, segment, LooksLikeRecord([]byte(segment)), want)
	}
}
