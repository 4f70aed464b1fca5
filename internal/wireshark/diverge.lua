-- The Diverge Provider Protocol for Wireshark, as printed by `dvsniff --wireshark-plugin`.
-- Save it as diverge.lua in the folder that Help > About > Folders calls Personal Lua Plugins.

--[[ tables ]]

-- A message is looked at only this far.
local MAX_HEAD = 65536
-- A socket that is not known to be Diverge remembers this many scopes as possible evidence.
local MAX_HINTS = 128

local diverge = Proto("diverge", "Diverge Provider Protocol")
local responses = { [CONNECTED] = "connected", [REFUSED] = "refused", [RELAYED] = "relayed frame" }
local fields = {
	type = ProtoField.uint8("diverge.type", "Type", base.DEC, TYPE_NAMES),
	scope = ProtoField.uint32("diverge.scope", "Scope"),
	channel = ProtoField.uint32("diverge.channel", "Channel"),
	tag = ProtoField.uint8("diverge.tag", "Request tag"),
	endpoint = ProtoField.string("diverge.endpoint", "Endpoint"),
	daemon = ProtoField.string("diverge.daemon", "Daemon"),
	response = ProtoField.uint8("diverge.response", "Connect response", base.DEC, responses),
	reply = ProtoField.string("diverge.reply", "Reply"),
	error = ProtoField.string("diverge.error", "Error kind"),
	connector = ProtoField.string("diverge.connector", "Connector"),
	connection_id = ProtoField.uint32("diverge.connection_id", "Connection id"),
	length = ProtoField.uint32("diverge.length", "Payload length"),
	inner = ProtoField.none("diverge.inner", "Inner frame"),
	inner_type = ProtoField.uint8("diverge.inner.type", "Type", base.DEC, TYPE_NAMES),
	inner_scope = ProtoField.uint32("diverge.inner.scope", "Scope"),
	inner_channel = ProtoField.uint32("diverge.inner.channel", "Channel"),
	inner_tag = ProtoField.uint8("diverge.inner.tag", "Request tag"),
	inner_endpoint = ProtoField.string("diverge.inner.endpoint", "Endpoint"),
	inner_reply = ProtoField.string("diverge.inner.reply", "Reply"),
}
diverge.fields = fields
local malformed = ProtoExpert.new("diverge.malformed", "Not a well-formed frame", expert.group.MALFORMED, expert.severity.WARN)
diverge.experts = { malformed }

-- JSON ---------------------------------------------------------------------------------------------------------------

local escapes = { b = "\b", f = "\f", n = "\n", r = "\r", t = "\t" }

local function utf8_of(code)
	if code < 0x80 then
		return string.char(code)
	end
	local text, room = "", 0x40
	while code >= room do
		text, code, room = string.char(0x80 + code % 0x40) .. text, math.floor(code / 0x40), math.floor(room / 2)
	end
	return string.char(0x100 - 2 * room + code) .. text
end

local function unescape(text)
	return (text:gsub("\\(.)([^\\]*)", function(letter, rest)
		local code = letter == "u" and tonumber(rest:sub(1, 4), 16)
		return code and utf8_of(code) .. rest:sub(5) or (escapes[letter] or letter) .. rest
	end))
end

-- Returns the position of the quote that closes the string which opens at start.
local function string_end(text, start)
	local at = text:find('["\\]', start + 1)
	while at and text:sub(at, at) == "\\" do
		at = text:find('["\\]', at + 2)
	end
	return at
end

-- Returns the members of the JSON object that starts at an offset: strings and whole numbers by value, others as true.
local function members(bytes, offset)
	local found = {}
	local text = bytes:sub(offset + 1)
	local at, depth, name = text:match("^%s*(){"), 0, nil
	while at do
		local mark = text:sub(at, at)
		if mark == '"' then
			local close = string_end(text, at)
			if not close then
				break
			elseif depth == 1 and text:find("^%s*:", close + 1) then
				name = unescape(text:sub(at + 1, close - 1))
				found[name] = tonumber(text:match("^%s*:%s*(%d+)", close + 1) or "") or true
			elseif depth == 1 and name then
				found[name] = unescape(text:sub(at + 1, close - 1))
			end
			at = close
		else
			depth = depth + ((mark == "{" or mark == "[") and 1 or -1)
		end
		at = depth > 0 and text:find('["{}%[%]]', at + 1)
	end
	return found
end

local function text_of(value)
	return type(value) == "string" and (value:sub(1, 256):gsub("%c", "?")) or nil
end

-- Frames -------------------------------------------------------------------------------------------------------------

-- Returns the big-endian number at an offset, which counts from 0 as Wireshark's do.
local function number(bytes, offset, size)
	local value = 0
	for at = offset + 1, offset + size do
		value = value * 256 + bytes:byte(at)
	end
	return value
end

local function header(bytes, offset)
	if #bytes < offset + HEADER_SIZE then
		return nil
	end
	local body = offset + HEADER_SIZE
	return {
		offset = offset, body = body, tag = bytes:byte(body + 1),
		type = number(bytes, offset, 1), scope = number(bytes, offset + 1, 4), channel = number(bytes, offset + 5, 4),
	}
end

local function connect_request(bytes, frame)
	local request = frame.type == REQUEST and CONNECT_TAGS[frame.tag] and members(bytes, frame.body + 1)
	return request and request.daemon and request.mode and request or nil
end

local function announcement(bytes, frame)
	local offer = frame.type == CHANNEL_REQUEST and members(bytes, frame.body)
	return offer and type(offer.connection_id) == "number" and offer.connection_id < 2 ^ 32 and offer.identity and offer.mode and offer or nil
end

local function relays_frame(bytes, frame)
	local inner = frame.type == RESPONSE and frame.tag == RELAYED and header(bytes, frame.body + 1)
	return inner and inner.type >= RESPONSE and inner.type <= CHANNEL_FINISH
end

local function is_greeting(bytes, frame)
	return frame.type == AUTH and frame.scope == 0 and frame.channel == 0 and frame.tag == 0 and not bytes:find("%c", frame.body + 2)
end

-- Sockets ------------------------------------------------------------------------------------------------------------

local sockets, meanings

function diverge.init()
	sockets, meanings = {}, {}
end

local tcp_stream, websocket_opcode = Field.new("tcp.stream"), Field.new("websocket.opcode")

local function last(...)
	local count = select("#", ...)
	return count > 0 and select(count, ...).value or nil
end

local function socket_of()
	local stream = last(tcp_stream()) or -1
	sockets[stream] = sockets[stream] or { messages = 0, junk = 0, hints = {}, hinted = 0, scopes = {}, layout = "" }
	return sockets[stream]
end

local function sender_of(pinfo)
	return tostring(pinfo.src) .. " " .. pinfo.src_port
end

-- Reports whether a message shows its socket to be Diverge. A header that merely fits does not.
local function is_evidence(socket, bytes, sender)
	local frame = header(bytes, 0)
	socket.messages = socket.messages + 1
	if not frame or frame.type > CREDIT then
		socket.junk = socket.junk + 1
		return false
	elseif socket.messages == 1 and is_greeting(bytes, frame) or connect_request(bytes, frame) or announcement(bytes, frame) then
		return true
	end
	local hint, relays = socket.hints[frame.scope], relays_frame(bytes, frame)
	if hint and 4 * socket.junk <= socket.messages then
		local answers = hint.type == REQUEST and hint.sender ~= sender and (frame.type == RESPONSE or frame.type == FINISH)
		if answers or relays and hint.type == RESPONSE and hint.sender == sender then
			return true
		end
	end
	if relays or frame.type == REQUEST and frame.tag then
		if socket.hinted == MAX_HINTS then
			socket.hints, socket.hinted = {}, 0
		end
		socket.hints[frame.scope], socket.hinted = { type = frame.type, sender = sender }, socket.hinted + 1
	end
	return false
end

-- What frames mean ---------------------------------------------------------------------------------------------------

local function open_scope(socket, bytes, frame)
	local scope, request = { tag = frame.tag }, connect_request(bytes, frame)
	if request then
		scope.endpoint, scope.daemon = CONNECT, text_of(request.daemon)
		socket.layout = CONNECT_LAYOUTS[frame.tag] or socket.layout
		socket.endpoints = PROVIDER_ENDPOINTS
	elseif DAEMON_ONLY_TAGS[frame.tag] then
		socket.endpoints = socket.endpoints or DAEMON_ENDPOINTS
	end
	scope.endpoint = scope.endpoint or socket.endpoints and socket.endpoints[socket.layout][frame.tag]
	local replies = socket.endpoints == DAEMON_ENDPOINTS and DAEMON_REPLIES or PROVIDER_REPLIES
	scope.replies = scope.endpoint and REPLIES[replies[socket.layout][frame.tag]]
	return scope
end

-- Names a response on a scope or a call, if its endpoint's row lists it.
local function reply_of(scope, bytes, frame)
	local names = frame.type == RESPONSE and scope.replies and scope.replies[frame.tag]
	return names and names[1 + (#bytes > frame.body + 1 and 2 or 0) + (scope.answered and 0 or 1)] or nil
end

-- Returns the calls of the tunnel that an inner frame is in. On an accept scope, each direction has its own channel.
local function calls_of(scope, frame, inner)
	if scope.endpoint == CONNECT then
		scope.calls = scope.calls or {}
		return scope.calls
	end
	local halves = inner.type == REQUEST and scope.taken or inner.type ~= REQUEST and scope.offered
	return halves and halves[frame.channel] or {}
end

local function follow_call(meaning, bytes, frame)
	local inner = header(bytes, meaning.inner)
	if not inner or inner.type < REQUEST or inner.type > FINISH then
		return
	end
	local calls, layout = calls_of(meaning.scope, frame, inner), meaning.layout
	if inner.type == REQUEST then
		calls[inner.scope] = { endpoint = DAEMON_ENDPOINTS[layout][inner.tag], replies = REPLIES[DAEMON_REPLIES[layout][inner.tag]] }
	end
	local call = calls[inner.scope]
	if call then
		meaning.inner_endpoint, meaning.inner_reply = call.endpoint, reply_of(call, bytes, inner)
		call.answered = call.answered or inner.type == RESPONSE
		calls[inner.scope] = inner.type ~= FINISH and call or nil
	end
end

-- Recognises an accept scope by its answers, and a connect whose request was missed by what it carries.
local function identify(socket, scope, bytes, frame)
	local answer = frame.type == RESPONSE and not scope.answered and members(bytes, frame.body + 1) or {}
	local accepting = frame.tag == CONNECTED and text_of(answer.identity)
	if (not scope.tag or ACCEPT_TAGS[scope.tag]) and (accepting or answer.kind == "held") or announcement(bytes, frame) then
		scope.endpoint, scope.daemon = ACCEPT, accepting or scope.daemon
		socket.layout = ACCEPT_LAYOUTS[scope.tag] or socket.layout
		socket.endpoints = PROVIDER_ENDPOINTS
	elseif not scope.tag and not scope.endpoint and relays_frame(bytes, frame) then
		scope.endpoint = CONNECT
	end
end

local function refusal(meaning, bytes, frame)
	meaning.error = text_of(members(bytes, frame.body + 1).kind)
	meaning.text = "refused" .. (meaning.error and ": " .. meaning.error or "")
end

local function on_connect(meaning, bytes, frame)
	if frame.type == RESPONSE then
		meaning.response = frame.tag
		if frame.tag == RELAYED then
			meaning.inner = frame.body + 1
		elseif frame.tag == REFUSED then
			refusal(meaning, bytes, frame)
		else
			meaning.text = responses[frame.tag] or frame.tag and "unknown response " .. frame.tag or "empty response"
		end
	elseif frame.type == CHANNEL_REQUEST then
		meaning.text = "frames channel"
	elseif frame.type == CHANNEL_RESPONSE then
		meaning.inner = frame.body
	elseif frame.type == CHANNEL_FINISH then
		meaning.text = "hang-up"
	end
end

local function on_accept(meaning, bytes, frame)
	local offer, scope = announcement(bytes, frame), meaning.scope
	if not scope.untaken then
		-- Each has the calls of connections: by id, by the provider's channel, and by the acceptor's.
		scope.untaken, scope.offered, scope.taken = {}, {}, {}
	end
	if offer then
		scope.offered[frame.channel] = {}
		scope.untaken[offer.connection_id] = scope.offered[frame.channel]
		meaning.connection_id, meaning.connector = offer.connection_id, text_of(offer.identity)
		meaning.text = string.format("announces connection %d", offer.connection_id)
	elseif frame.type == CHANNEL_REQUEST and frame.tag == 0 and #bytes == frame.body + 5 then
		meaning.connection_id = number(bytes, frame.body + 1, 4)
		meaning.text = string.format("takes connection %d", meaning.connection_id)
		scope.taken[frame.channel], scope.untaken[meaning.connection_id] = scope.untaken[meaning.connection_id], nil
	elseif frame.type == CHANNEL_REQUEST and frame.tag == 1 then
		meaning.text = "stop"
	elseif frame.type == RESPONSE and frame.tag == REFUSED then
		refusal(meaning, bytes, frame)
	elseif frame.type == RESPONSE and frame.tag == CONNECTED then
		meaning.text = "accepting"
	elseif frame.type == CHANNEL_RESPONSE then
		meaning.inner = frame.body
	end
end

-- Follows a socket's scopes through one frame. It runs once for each, in the order of the capture.
local function follow(socket, bytes)
	local frame = header(bytes, 0)
	if not frame or frame.type == AUTH or frame.type >= CREDIT then
		return {}
	end
	local scope = frame.type == REQUEST and open_scope(socket, bytes, frame) or socket.scopes[frame.scope] or {}
	socket.scopes[frame.scope] = scope
	if scope.endpoint ~= CONNECT then
		identify(socket, scope, bytes, frame)
	end
	local meaning = { scope = scope, layout = socket.layout }
	if scope.endpoint == CONNECT then
		on_connect(meaning, bytes, frame)
	elseif scope.endpoint == ACCEPT then
		on_accept(meaning, bytes, frame)
	else
		meaning.reply = reply_of(scope, bytes, frame)
		meaning.text = meaning.reply and scope.endpoint .. ": " .. meaning.reply
	end
	if meaning.inner then
		follow_call(meaning, bytes, frame)
	end
	scope.answered = scope.answered or frame.type == RESPONSE
	return meaning
end

-- The tree and the Info column ---------------------------------------------------------------------------------------

local function add_known(tree, field, value)
	if value then
		tree:add(field, value):set_generated()
	end
end

-- Adds a header, and returns it in words. The prefix picks the outer or the inner fields.
local function show_header(tree, tvb, frame, prefix, endpoint)
	if not frame then
		tree:add_proto_expert_info(malformed, "Shorter than a frame's header")
		return "short frame"
	end
	tree:add(fields[prefix .. "type"], tvb(frame.offset, 1))
	tree:add(fields[prefix .. "scope"], tvb(frame.offset + 1, 4))
	tree:add(fields[prefix .. "channel"], tvb(frame.offset + 5, 4))
	add_known(tree, fields[prefix .. "endpoint"], endpoint)
	local words = TYPE_NAMES[frame.type]
	if not words then
		tree:add_proto_expert_info(malformed, "No such frame type")
		return "type-" .. frame.type
	elseif frame.type == AUTH then
		return words
	end
	words = string.format("%s scope=%d", words, frame.scope)
	if frame.type >= CHANNEL_REQUEST then
		words = string.format("%s channel=%d", words, frame.channel)
	elseif frame.type == REQUEST and frame.tag then
		tree:add(fields[prefix .. "tag"], tvb(frame.body, 1))
		words = words .. " " .. (endpoint or "tag=" .. frame.tag)
	end
	return words
end

local function show_inner(tree, tvb, bytes, meaning)
	local inner = header(bytes, meaning.inner)
	local subtree = inner and tree:add(fields.inner, tvb(meaning.inner)) or tree
	local words = show_header(subtree, tvb, inner, "inner_", meaning.inner_endpoint)
	add_known(subtree, fields.inner_reply, meaning.inner_reply)
	return "[" .. words .. (meaning.inner_reply and " " .. meaning.inner_endpoint .. ": " .. meaning.inner_reply or "") .. "]"
end

local function show(root, tvb, bytes, meaning)
	local tree, frame, scope = root:add(diverge, tvb()), header(bytes, 0), meaning.scope or {}
	local words = { show_header(tree, tvb, frame, "", scope.endpoint) }
	add_known(tree, fields.length, frame and tvb:len() - HEADER_SIZE)
	add_known(tree, fields.daemon, scope.daemon)
	if meaning.response then
		tree:add(fields.response, tvb(frame.body, 1))
	end
	for _, name in ipairs({ "reply", "error", "connector", "connection_id" }) do
		add_known(tree, fields[name], meaning[name])
	end
	words[#words + 1] = meaning.inner and show_inner(tree, tvb, bytes, meaning) or meaning.text
	if scope.daemon and (frame.type == REQUEST or frame.type == RESPONSE and not meaning.inner) then
		words[#words + 1] = "daemon=" .. scope.daemon
	end
	local summary = table.concat(words, " ")
	tree:append_text(", " .. summary)
	return summary
end

-- Wireshark dissects a packet many times and in any order, so what each message meant on the first pass is kept.
local shown_frames = Field.new("diverge")
local TEXT_OPCODE = 1

local function dissect_message(tvb, pinfo, root)
	if last(websocket_opcode()) == TEXT_OPCODE then
		return false
	end
	local bytes = tvb:len() > 0 and tvb:raw(0, math.min(tvb:len(), MAX_HEAD)) or ""
	local earlier = select("#", shown_frames())
	local place = pinfo.number .. " " .. select("#", websocket_opcode())
	if not pinfo.visited then
		local socket = socket_of()
		socket.diverge = socket.diverge or is_evidence(socket, bytes, sender_of(pinfo))
		local credible = socket.diverge or 4 * socket.junk <= socket.messages and socket.messages <= MAX_HINTS
		meanings[place] = credible and { socket = socket, meaning = follow(socket, bytes) } or nil
	end
	local kept = meanings[place]
	if not kept or not kept.socket.diverge then
		return false
	end
	local summary = show(root, tvb, bytes, kept.meaning)
	pinfo.cols.protocol = "Diverge"
	if earlier == 0 then
		pinfo.cols.info:set(summary)
	else
		pinfo.cols.info:set(", " .. summary)
	end
	pinfo.cols.info:fence()
	return true
end

diverge:register_heuristic("ws", dissect_message)

-- Sockets that opened before the capture began -----------------------------------------------------------------------

-- Without the HTTP upgrade, Wireshark takes a socket for bare TCP. This looks for Diverge at the start of each segment,
-- and passes the socket to Wireshark's own WebSocket dissector once it has found some.
local late = Proto("diverge_late", "Diverge on a WebSocket whose upgrade was not captured")
local websocket = Dissector.get("websocket")
local FINAL_BINARY, PEEK_SIZE = 0x82, 1024

local function xor(a, b)
	local result = 0
	for power = 0, 7 do
		local bit = 2 ^ power
		result = result + (math.floor(a / bit) + math.floor(b / bit)) % 2 * bit
	end
	return math.floor(result)
end

-- Returns the start of the binary message that a segment opens with, unmasked.
local function first_message(tvb)
	if tvb:len() < 2 + HEADER_SIZE or tvb(0, 1):uint() ~= FINAL_BINARY then
		return nil
	end
	local masked, length, start = tvb(1, 1):uint() >= 0x80, tvb(1, 1):uint() % 0x80, 2
	if length == 126 then
		length, start = tvb(2, 2):uint(), 4
	elseif length == 127 then
		length, start = tvb(6, 4):uint(), 10
	end
	local key = start
	start = masked and start + 4 or start
	length = math.min(length, tvb:len() - start, PEEK_SIZE)
	if length < HEADER_SIZE then
		return nil
	end
	local mask = masked and tvb:raw(key, 4) or "\0\0\0\0"
	return (tvb:raw(start, length):gsub("()(.)", function(at, byte)
		return string.char(xor(byte:byte(), mask:byte((at - 1) % 4 + 1)))
	end))
end

local function dissect_late(tvb, pinfo, root)
	local socket, sender = socket_of(), sender_of(pinfo)
	-- By sender: the packet from which its segments are known to follow the framing.
	socket.framed = socket.framed or {}
	if not pinfo.visited and not socket.framed[sender] then
		local message = first_message(tvb)
		local frame = message and header(message, 0)
		if frame and frame.type <= CREDIT then
			socket.messages = math.max(socket.messages, 1) -- No message here is a socket's first.
			socket.diverge = socket.diverge or is_evidence(socket, message, sender)
			socket.framed[sender] = socket.diverge and pinfo.number or nil
		end
	end
	if pinfo.number < (socket.framed[sender] or math.huge) then
		return false
	end
	-- Each nested dissector takes one from this count, and WebSocket needs it above zero to have TCP reassemble for it.
	pinfo.can_desegment = pinfo.can_desegment > 0 and pinfo.can_desegment + 1 or 0
	websocket:call(tvb, pinfo, root)
	return true
end

late:register_heuristic("tcp", dissect_late)
