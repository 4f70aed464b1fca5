package model

import (
	"dvsniff/codec"
	"dvsniff/reassembly"
)

// NoTunnelEvents ignores every event. A reader embeds it, and overrides those that it needs.
type NoTunnelEvents struct{}

// AcceptScopeOpened does nothing.
func (NoTunnelEvents) AcceptScopeOpened(*AcceptScope) {}

// AcceptScopeNamed does nothing.
func (NoTunnelEvents) AcceptScopeNamed(*AcceptScope) {}

// AcceptScopeEnded does nothing.
func (NoTunnelEvents) AcceptScopeEnded(*AcceptScope) {}

// EndOpened does nothing.
func (NoTunnelEvents) EndOpened(*TunnelEnd) {}

// EndAnswered does nothing.
func (NoTunnelEvents) EndAnswered(*TunnelEnd) {}

// EndStreaming does nothing.
func (NoTunnelEvents) EndStreaming(*TunnelEnd, reassembly.Position) {}

// EndEnding does nothing.
func (NoTunnelEvents) EndEnding(*TunnelEnd, Cause, reassembly.Position) {}

// EndClosed does nothing.
func (NoTunnelEvents) EndClosed(*TunnelEnd) {}

// Relayed does nothing.
func (NoTunnelEvents) Relayed(*TunnelEnd, *Frame) {}

// Strayed does nothing.
func (NoTunnelEvents) Strayed(codec.Role, *Frame) {}

// FramesLost does nothing.
func (NoTunnelEvents) FramesLost(*TunnelEnd, codec.Role) {}
