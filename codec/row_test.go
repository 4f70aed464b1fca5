package codec_test

import (
	"slices"
	"testing"

	"dvsniff/codec"
)

func TestRowsAgreeWithNames(t *testing.T) {
	for _, c := range []struct {
		protocol codec.Protocol
		layout   codec.Layout
		rows     int
	}{{codec.ProviderProtocol, codec.L23, 24}, {codec.ProviderProtocol, codec.L18, 19}, {codec.DaemonProtocol, codec.L23, 110}} {
		for tag := range 256 {
			row, name := codec.RowOf(c.protocol, c.layout, byte(tag)), codec.Endpoint(c.protocol, c.layout, byte(tag))
			if (row != nil) != (tag < c.rows) || row != nil && (row.Name != name || row.Protocol != c.protocol) || row == nil && name != "" {
				t.Errorf("%s %s tag %d is %q, and has the row %+v", c.protocol, c.layout, tag, name, row)
			}
		}
	}
	// A daemon's row serves another layout only under the same name.
	for _, layout := range []codec.Layout{codec.L18, codec.UnknownLayout} {
		for tag := range 256 {
			row, name := codec.RowOf(codec.DaemonProtocol, layout, byte(tag)), codec.Endpoint(codec.DaemonProtocol, layout, byte(tag))
			if shared := name != "" && name == codec.Endpoint(codec.DaemonProtocol, codec.L23, byte(tag)); shared != (row != nil) || shared && row.Name != name {
				t.Errorf("in layout %q, tag %d is %q, and has the row %+v", layout, tag, name, row)
			}
		}
	}
}

func TestDaemonRowsEndInForbiddenAndError(t *testing.T) {
	for tag := range byte(110) {
		row := codec.RowOf(codec.DaemonProtocol, codec.L23, tag)
		last := byte(len(row.Forms) - 1)
		success, _ := row.Read(0, 2, true)
		forbidden, _ := row.Read(last-1, 1, true)
		failure, listed := row.Read(last, 2, true)
		if success.Class() != codec.Success || forbidden.Name() != "forbidden" || forbidden.Class() != codec.Refusal || failure != codec.ErrorReply || !listed {
			t.Errorf("%s has %+v", row.Name, row.Forms)
		}
		if row.Is(codec.Pinned) || slices.ContainsFunc(row.Forms, func(f codec.Form) bool { return f.Body && f.Reply.Class() == codec.Refusal }) {
			t.Errorf("%s is pinned, or has a refusal with a body", row.Name)
		}
	}
}

func TestTheBodyTellsTheBuildsApart(t *testing.T) {
	const agents, tools, serve, bare, body, first, later = 0, 1, 2, 1, 9, true, false
	for _, c := range []struct {
		request, tag byte
		size         int64
		first        bool
		want         string
	}{
		{agents, 6, bare, first, "fuse_mounts_unsupported"}, {agents, 6, body, first, "error"}, {agents, 6, body, later, "error"},
		{agents, 7, body, first, "error"}, {agents, 7, body, later, "chunk"}, {agents, 8, body, later, "chunk"},
		{agents, 8, bare, later, "active"}, {agents, 9, bare, later, "active"}, {agents, 9, body, later, "inactive"},
		{agents, 10, bare, later, "inactive"},
		{tools, 6, bare, first, "fuse_mounts_unsupported"}, {tools, 6, body, first, "error"}, {tools, 7, body, first, "error"},
		{tools, 7, bare, later, "active"}, {tools, 8, body, later, "inactive"},
		{serve, 1, bare, first, "unsupported"}, {serve, 1, body, first, "error"}, {serve, 2, body, first, "error"},
	} {
		if reply, listed := codec.RowOf(codec.ProviderProtocol, codec.L23, c.request).Read(c.tag, c.size, c.first); reply.Name() != c.want || !listed {
			t.Errorf("%+v: got %q, listed %v", c, reply.Name(), listed)
		}
	}
}

func TestReadingWithoutARow(t *testing.T) {
	for _, c := range []struct {
		tag      byte
		size     int64
		class    codec.Class
		ordinary bool
	}{
		{0, 1, codec.Success, false}, {0, 9, codec.Success, false}, {1, 1, codec.Refusal, true}, {2, 1, codec.Refusal, false},
		{1, 9, codec.Error, false}, {200, 2, codec.Error, false}, {0, 0, codec.Error, false},
	} {
		if reply, listed := (*codec.Row)(nil).Read(c.tag, c.size, true); reply.Class() != c.class || reply.Ordinary() != c.ordinary || listed {
			t.Errorf("%+v: got class %d, ordinary %v, listed %v", c, reply.Class(), reply.Ordinary(), listed)
		}
	}
}

func anyRow(table, request byte) *codec.Row {
	return codec.RowOf([]codec.Protocol{codec.ProviderProtocol, codec.DaemonProtocol}[table%2], []codec.Layout{codec.L23, codec.L18}[table/2%2], request)
}

func FuzzRowRead(f *testing.F) {
	f.Add(byte(0), byte(0), byte(7), uint32(3), true)
	f.Add(byte(1), byte(1), byte(2), uint32(1), false)
	f.Add(byte(2), byte(200), byte(9), uint32(0), false)
	f.Fuzz(func(t *testing.T, table, request, tag byte, size uint32, first bool) {
		row := anyRow(table, request)
		reply, listed := row.Read(tag, int64(size), first)
		switch general, _ := (*codec.Row)(nil).Read(tag, int64(size), first); {
		case reply.Class() == codec.NoClass:
			t.Error("the reply has no class")
		case !listed && reply != general:
			t.Errorf("an unlisted response is %d with its row, and %d without", reply, general)
		case listed && reply == codec.ErrorReply && size < 2:
			t.Error("an error without a body is listed")
		case listed && !row.Is(codec.Untagged) && !slices.ContainsFunc(row.Forms, func(f codec.Form) bool { return f.Tag == tag && f.Reply == reply }):
			t.Errorf("%s does not list %q at %d", row.Name, reply.Name(), tag)
		}
	})
}
