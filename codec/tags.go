package codec

import "strings"

// Layout is one numbering of the request tags. Upstream renumbered them between builds that it all calls 2.3.0.
type Layout string

// The layouts that are known in full, named for the tag of daemons::connect.
const (
	UnknownLayout Layout = ""
	L18           Layout = "L18"
	L23           Layout = "L23"
)

// Protocol is one of the protocols that share the frame format.
type Protocol string

// The protocols. Tunnels carry DaemonProtocol.
const (
	UnknownProtocol  Protocol = ""
	ProviderProtocol Protocol = "provider"
	DaemonProtocol   Protocol = "daemon"
	ProxyProtocol    Protocol = "container-proxy"
)

// The endpoints whose payloads this package decodes.
const (
	EndpointConnect  = "daemons::connect"
	EndpointAccept   = "daemons::accept"
	EndpointToolsRun = "containers::tools::run"
)

// run names consecutive tags from first on. A later run in a table replaces the names of an earlier one.
type run struct {
	first int
	group string
	names string
}

const administered = "get list delete edit tag untag"

var (
	provider18, provider23 = namesOf(providerRows18), namesOf(providerRows23)

	proxy = table([]run{
		{0, "", "agents::begin tools::begin fuse::mount"},
		{3, "filesystem", "tree read write serve"},
	})
	daemonRuns = []run{
		{0, "agents", "create get delete message logs list edit tag untag"},
		{9, "agents::templates", "create get list delete tag untag"},
		{15, "tools", "create get edit connect attach detach delete list tag untag"},
		{25, "tools::templates", "create get list delete tag untag"},
		{31, "providers::outgoing", "add " + administered},
		{38, "providers::incoming", "add " + administered},
		{45, "accounts", "create " + administered},
		{52, "roles", "create " + administered},
		{59, "agents", "download upload transfer"},
		{62, "tools", "download upload transfer"},
		{65, "volumes", "create " + administered + " stat download upload transfer"},
		{76, "", "agents::filetree tools::filetree volumes::filetree postgres::get postgres::list tools::expose"},
		{82, "providers::daemons", "add " + administered},
	}
	daemon18 = table(daemonRuns)
	daemon23 = table(daemonRuns, []run{
		{15, "standalone_tools", "create get edit register attach_agent_instance detach_agent_instance delete list tag untag"},
		{25, "standalone_tools::templates", "create get list delete tag untag"},
		{62, "standalone_tools", "download upload transfer"},
		{77, "standalone_tools", "filetree"},
		{81, "standalone_tools", "connect"},
		{89, "dependency_tools", "list get delete tag untag filetree download upload transfer"},
		{98, "providers::daemons::accounts", "add edit delete"},
		{101, "standalone_tools", "attach_agent_template detach_agent_template"},
		{103, "vault", "get insert delete list tag untag"},
		{109, "events", "list"},
	})
)

func table(lists ...[]run) *[256]string {
	var names [256]string
	for _, runs := range lists {
		for _, r := range runs {
			for i, name := range strings.Fields(r.names) {
				names[r.first+i] = strings.TrimPrefix(r.group+"::"+name, "::")
			}
		}
	}
	return &names
}

// Endpoint names a request tag, or returns "". With UnknownLayout it names the tags that every layout agrees on.
func Endpoint(protocol Protocol, layout Layout, tag byte) string {
	var in18, in23 string
	switch protocol {
	case ProviderProtocol:
		in18, in23 = provider18[tag], provider23[tag]
	case DaemonProtocol:
		in18, in23 = daemon18[tag], daemon23[tag]
	case ProxyProtocol:
		return proxy[tag]
	}
	switch {
	case layout == L18:
		return in18
	case layout == L23 || in18 == in23:
		return in23
	}
	return ""
}

// LayoutOf returns the layout in which a provider endpoint has the given tag.
func LayoutOf(endpoint string, tag byte) Layout {
	switch endpoint {
	case provider18[tag]:
		return L18
	case provider23[tag]:
		return L23
	}
	return UnknownLayout
}

// MayBeAccept reports whether any build is known to use the tag for daemons::accept.
func MayBeAccept(tag byte) bool { return tag == 16 || tag == 17 || tag >= 21 && tag <= 24 || tag == 26 }

// MayBeRun reports whether the tag starts a container in the provider protocol.
func MayBeRun(tag byte) bool { return tag <= 1 }

// IsDaemonOnly reports whether the tag is far enough above the provider tables to show the daemon protocol.
func IsDaemonOnly(tag byte) bool { return tag >= firstDaemonOnlyTag && daemon23[tag] != "" }
