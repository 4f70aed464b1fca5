package model

import (
	"dvsniff/codec"
	"dvsniff/reassembly"
)

// NoTunnelEvents ignores every event. A reader embeds it, and overrides those that it needs.
type NoTunnelEvents struct{}

func (NoTunnelEvents) AcceptScopeOpened(*AcceptScope)                   {}
func (NoTunnelEvents) AcceptScopeNamed(*AcceptScope)                    {}
func (NoTunnelEvents) AcceptScopeEnded(*AcceptScope)                    {}
func (NoTunnelEvents) EndOpened(*TunnelEnd)                             {}
func (NoTunnelEvents) EndAnswered(*TunnelEnd)                           {}
func (NoTunnelEvents) EndEnding(*TunnelEnd, Cause, reassembly.Position) {}
func (NoTunnelEvents) EndClosed(*TunnelEnd)                             {}
func (NoTunnelEvents) Relayed(*TunnelEnd, *Frame)                       {}
func (NoTunnelEvents) FramesLost(*TunnelEnd, codec.Role)                {}
