//go:build !linux && !libpcap

package live

func openTap(Options) (tap, error) { return nil, needsLibpcap("captures only on Linux") }
