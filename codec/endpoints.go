package codec

// This file is the table of endpoints. newRow explains how the responses are written.

const (
	runRefusals = "!volume_held* !volume_mounted* !volume_fuse_served* !volume_mount_unsupported* !volume_mode*"
	volumeInUse = "!mounted !fuse_served !held"
)

// Two builds share this layout, and differ in the responses of tags 0 to 2.
var providerRows23 = providerRows([]providerRow{
	{"containers::agents::run", Stream, Pinned | NamesImage, "id* " + runRefusals + " !fuse_mounts_unsupported|error ^error|chunk* chunk*|active active|inactive* inactive"},
	{EndpointToolsRun, Stream, NamesImage, "id* " + runRefusals + " !fuse_mounts_unsupported|error ^error|active inactive*"},
	{"containers::fuse_serve", HeldOpen, Pinned | AtOnce, "serving !unsupported|error error"},
	{"volumes::list", Watch, Pinned | AtOnce, "added* changed* removed* listed !unsupported error"},
	{"volumes::stat", One, Pinned | NamesFirst, "stat* " + volumeInUse + " !unsupported error"},
	{"volumes::read", Stream, Pinned | AtOnce | NamesFirst, "piece* " + volumeInUse + " !unsupported error"},
	{"volumes::write", One, Pinned | NamesFirst, "written " + volumeInUse + " !unsupported error"},
	{"volumes::filetree", One, Pinned | NamesFirst, "tree* " + volumeInUse + " !unsupported error"},
	{"volumes::fuse_serve", HeldOpen, Pinned | AtOnce | NamesFirst, "serving " + volumeInUse + " !volume_mode* !unsupported error"},
	{"volumes::create_capacity", One, Pinned | AtOnce, "capacity* !unsupported error"},
	{"volumes::create", One, Pinned | NamesFirst, "created !insufficient_capacity !mode_unsupported !unsupported error"},
	{"volumes::edit_capacity", One, Pinned | AtOnce, "capacity* !unsupported error"},
	{"volumes::edit", One, Pinned | NamesFirst, "edited !insufficient_capacity !content_too_large !mode_unsupported " + volumeInUse + " !unsupported error"},
	{"volumes::delete", One, Pinned | NamesFirst, "deleted " + volumeInUse + " !unsupported error"},
	{"images::check", One, Pinned | NamesImage, "verdict* error !unsupported"},
	// Upstream's code and its prose disagree on which byte says unsupported.
	{"images::list", Watch, AtOnce, "added* removed* listed !unsupported !unsupported|error"},
	{"images::stat", One, Pinned | AtOnce | NamesFirst, "stat* !unsupported error"},
	{"images::build", Stream, Pinned | NamesFirst, "output* built* !insufficient_capacity !context_held !unsupported error"},
	{"images::delete", One, Pinned | NamesFirst, "deleted !in_use !unsupported error"},
	{"images::oci", HeldOpen, Pinned | MayBeEmpty, "!unsupported"},
	{"info", One, Pinned | AtOnce | Untagged, ""},
	{"capacity", One, Pinned | AtOnce | Untagged, ""},
	{EndpointAccept, HeldOpen, Pinned | AtOnce, "accepting* error"},
	{EndpointConnect, Stream, Pinned, "connected error frame*"},
})

var providerRows18 = providerRows([]providerRow{
	{"containers::agents::run", Stream, NamesImage, "id* !volume_held* !volume_mode* error chunk* active inactive"},
	{EndpointToolsRun, Stream, NamesImage, "id* !volume_held* !volume_mode* error joined* left*"},
	// Its only response is an error with no tag, which Read takes for one.
	{"containers::tools::connect", HeldOpen, MayBeEmpty, ""},
	{"containers::serve", HeldOpen, Pinned | AtOnce, "serving error"},
	{"volumes::list", Watch, Pinned | AtOnce, "added* changed* removed* listed error"},
	{"volumes::stat", One, NamesFirst, "stat* error"},
	{"volumes::read", Stream, Pinned | AtOnce | NamesFirst, "piece* error"},
	{"volumes::write", One, Pinned | NamesFirst, "written error"},
	{"volumes::filetree", One, Pinned | NamesFirst, "tree* error"},
	{"volumes::serve", HeldOpen, Pinned | AtOnce | NamesFirst, "serving !volume_mode* error"},
	{"volumes::create_capacity", One, Pinned | AtOnce, "capacity* error"},
	{"volumes::create", One, Pinned | NamesFirst, "created !insufficient_capacity error"},
	{"volumes::edit_capacity", One, Pinned | AtOnce, "capacity* error"},
	{"volumes::edit", One, Pinned | NamesFirst, "edited !insufficient_capacity !content_too_large error"},
	{"volumes::delete", One, Pinned | NamesFirst, "deleted !mounted error"},
	{"images::check", One, NamesImage, "verdict* error"},
	{"version", One, Pinned | AtOnce | Untagged, ""},
	{EndpointAccept, HeldOpen, Pinned | AtOnce, "accepting* error"},
	{EndpointConnect, Stream, Pinned, "connected error frame*"},
})

// The daemon protocol's tags move between builds, so none of these rows is Pinned.
var daemonRows18, daemonRows23 = daemonRows([]daemonRow{
	{One, 0, "created !in_use !forbidden error", "agents::create"},
	{One, AtOnce, "found* !not_found !forbidden error", `
		agents::get agents::templates::get standalone_tools::get standalone_tools::templates::get providers::outgoing::get
		providers::incoming::get accounts::get roles::get volumes::get providers::daemons::get dependency_tools::get vault::get`},
	{One, 0, "deleted !not_found !active !forbidden error", "agents::delete"},
	{One, 0, "delivered !cancelled !forbidden error", "agents::message"},
	{Stream, MayBeEmpty, "item* !forbidden error", "agents::logs"},
	{Watch, AtOnce, "added* changed* removed* listed !forbidden error", `
		agents::list agents::templates::list standalone_tools::list standalone_tools::templates::list providers::outgoing::list
		providers::incoming::list accounts::list roles::list volumes::list postgres::list providers::daemons::list
		dependency_tools::list vault::list events::list`},
	{One, 0, "edited !not_found !active !in_use !forbidden error", "agents::edit"},
	{One, AtOnce, "tagged !not_found !forbidden error", `
		agents::tag agents::templates::tag standalone_tools::tag standalone_tools::templates::tag providers::outgoing::tag
		providers::incoming::tag accounts::tag roles::tag volumes::tag providers::daemons::tag dependency_tools::tag vault::tag`},
	{One, AtOnce, "untagged !not_found !forbidden error", `
		agents::untag agents::templates::untag standalone_tools::untag standalone_tools::templates::untag providers::outgoing::untag
		providers::incoming::untag accounts::untag roles::untag volumes::untag providers::daemons::untag dependency_tools::untag
		vault::untag`},
	{One, 0, "created* exists* !forbidden error", "agents::templates::create standalone_tools::templates::create"},
	{One, 0, "deleted !not_found !in_use !forbidden error", `
		agents::templates::delete standalone_tools::templates::delete providers::outgoing::delete providers::incoming::delete
		accounts::delete roles::delete volumes::delete providers::daemons::delete dependency_tools::delete
		providers::daemons::accounts::delete`},
	{One, 0, "created !in_use !no_account !forbidden error", "standalone_tools::create"},
	{One, 0, "edited !not_found !active !not_owned !in_use !no_account !forbidden error", "standalone_tools::edit"},
	{One, 0, "registered !in_use !forbidden error", "standalone_tools::register"},
	{One, 0, "attached !no_tool !no_agent !forbidden error", "standalone_tools::attach_agent_instance"},
	{One, 0, "detached !no_tool !no_agent !forbidden error", "standalone_tools::detach_agent_instance"},
	{One, 0, "deleted !not_found !attached !forbidden error", "standalone_tools::delete"},
	{One, 0, "added !exists !forbidden error", "providers::outgoing::add"},
	{One, 0, "edited !not_found !forbidden error", "providers::outgoing::edit roles::edit providers::daemons::accounts::edit"},
	{One, 0, "added* !exists !forbidden error", "providers::incoming::add"},
	{One, 0, "edited* !not_found !in_use !forbidden error", "providers::incoming::edit"},
	{One, 0, "created* !exists !no_role !forbidden error", "accounts::create"},
	{One, 0, "edited* !not_found !no_role !in_use !alone !forbidden error", "accounts::edit"},
	{One, 0, "created !exists !forbidden error", "roles::create"},
	{Stream, MayBeEmpty, "chunk* !not_found !forbidden error", "agents::download standalone_tools::download dependency_tools::download"},
	{One, 0, "uploaded !not_found !forbidden error", "agents::upload standalone_tools::upload dependency_tools::upload"},
	{One, 0, "transferred !not_found !no_destination !held !forbidden error", "agents::transfer standalone_tools::transfer volumes::transfer dependency_tools::transfer"},
	{One, 0, "created !no_provider !exists !insufficient_capacity !unsupported !forbidden error", "volumes::create"},
	{One, 0, "edited !not_found !insufficient_capacity !content_too_large !held !forbidden error", "volumes::edit"},
	{One, 0, "stat* !not_found !held !forbidden error", "volumes::stat"},
	{Stream, MayBeEmpty, "chunk* !not_found !held !forbidden error", "volumes::download"},
	{One, 0, "uploaded !not_found !held !forbidden error", "volumes::upload"},
	{Watch, 0, "filetree* !not_found !forbidden error", "agents::filetree standalone_tools::filetree dependency_tools::filetree"},
	{One, 0, "tree* !not_found !not_directory !held !forbidden error", "volumes::filetree"},
	{One, AtOnce, "mode* !forbidden error", "postgres::get"},
	{HeldOpen, 0, "connected* !not_found !forbidden error", "standalone_tools::connect"},
	{One, 0, "added !exists !no_provider !forbidden error", "providers::daemons::add"},
	{One, 0, "edited !not_found !no_provider !forbidden error", "providers::daemons::edit"},
	{One, 0, "added !no_daemon !exists !forbidden error", "providers::daemons::accounts::add"},
	{One, 0, "attached !no_tool !no_template !forbidden error", "standalone_tools::attach_agent_template"},
	{One, 0, "detached !no_tool !no_template !forbidden error", "standalone_tools::detach_agent_template"},
	{One, 0, "inserted !not_found !locked !forbidden error", "vault::insert"},
	{One, 0, "deleted !not_found !in_use !locked !last !forbidden error", "vault::delete"},
})
