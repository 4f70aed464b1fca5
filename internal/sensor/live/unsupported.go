//go:build !libpcap

package live

import "fmt"

// needsLibpcap says what the default build cannot do, and what can.
func needsLibpcap(limit string) error {
	return fmt.Errorf("this build %s; build dvsniff with `-tags libpcap`, or use `tcpdump -U -w - ... | dvsniff -`", limit)
}
