// Package wireshark makes the Lua dissector that shows Diverge frames in Wireshark.
package wireshark

import (
	_ "embed"
	"fmt"
	"strings"

	"dvsniff/codec"
)

//go:embed diverge.lua
var dissector string

// tablesMark is the line of diverge.lua that the tables replace.
const tablesMark = "--[[ tables ]]\n"

// Plugin returns the dissector's source. Its numbers and names come from package codec, so the two cannot disagree.
func Plugin() string { return strings.Replace(dissector, tablesMark, tables(), 1) }

func tables() string {
	var lua strings.Builder
	define := func(name string, value any) { fmt.Fprintf(&lua, "local %s = %v\n", name, value) }

	define("HEADER_SIZE", codec.HeaderSize)
	for t := codec.Auth; t <= codec.Credit; t++ {
		define(strings.ToUpper(strings.ReplaceAll(t.String(), "-", "_")), uint8(t))
	}
	define("CONNECTED", codec.Connected)
	define("REFUSED", codec.Refused)
	define("RELAYED", codec.Relayed)
	define("CONNECT", quoted(codec.EndpointConnect))
	define("ACCEPT", quoted(codec.EndpointAccept))
	define("TYPE_NAMES", names(func(b byte) string {
		if codec.Type(b) > codec.Credit {
			return ""
		}
		return codec.Type(b).String()
	}))
	define("CONNECT_TAGS", set(func(tag byte) bool {
		_, err := codec.DecodeConnectRequest(append([]byte{tag}, `{"daemon":"","mode":0}`...))
		return err == nil
	}))
	define("ACCEPT_TAGS", set(codec.MayBeAccept))
	define("DAEMON_ONLY_TAGS", set(codec.IsDaemonOnly))
	define("CONNECT_LAYOUTS", names(func(tag byte) string { return string(codec.LayoutOf(codec.EndpointConnect, tag)) }))
	define("ACCEPT_LAYOUTS", names(func(tag byte) string { return string(codec.LayoutOf(codec.EndpointAccept, tag)) }))
	define("PROVIDER_ENDPOINTS", endpoints(codec.ProviderProtocol))
	define("DAEMON_ENDPOINTS", endpoints(codec.DaemonProtocol))
	var replies replyTables
	define("PROVIDER_REPLIES", replies.of(codec.ProviderProtocol))
	define("DAEMON_REPLIES", replies.of(codec.DaemonProtocol))
	define("REPLIES", table(replies))
	return lua.String()
}

// endpoints gives a protocol's names by layout and tag.
func endpoints(protocol codec.Protocol) string {
	return byLayout(func(layout codec.Layout) string {
		return names(func(tag byte) string { return codec.Endpoint(protocol, layout, tag) })
	})
}

func byLayout(of func(codec.Layout) string) string {
	var entries []string
	for _, layout := range []codec.Layout{codec.UnknownLayout, codec.L18, codec.L23} {
		entries = append(entries, fmt.Sprintf("[%s] = %s", quoted(string(layout)), of(layout)))
	}
	return table(entries)
}

// names gives a table of the bytes that have a name.
func names(of func(byte) string) string {
	var entries []string
	for b := range 256 {
		if name := of(byte(b)); name != "" {
			entries = append(entries, fmt.Sprintf("[%d] = %s", b, quoted(name)))
		}
	}
	return table(entries)
}

func set(has func(byte) bool) string {
	var entries []string
	for b := range 256 {
		if has(byte(b)) {
			entries = append(entries, fmt.Sprintf("[%d] = true", b))
		}
	}
	return table(entries)
}

func table(entries []string) string {
	return "{\n\t" + strings.ReplaceAll(strings.Join(entries, ",\n"), "\n", "\n\t") + ",\n}"
}

// quoted is for ASCII names, which Go and Lua quote alike.
func quoted(name string) string { return fmt.Sprintf("%q", name) }
