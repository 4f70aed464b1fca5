<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="dvsniff" tests="39" failures="3" errors="0" skipped="5">
  <testsuite name="dvsniff.run" tests="2" failures="0" errors="0" skipped="0">
    <testcase classname="dvsniff.run" name="traffic-checked">
      <system-out>VIOLATIONS 3 violations by the provider, in a capture with 4 connects on 2 connections. 2 of 2 tunnels were audited.
The first listed is connected-twice, at 09:26:53.025 UTC: scope 3 was told it is connected a second time; the first was in packet 57.
Next: Look for a provider that answers again when the acceptor opens its half twice, or after a retry.
29 of 37 checks met, 5 broken and 3 never tried.</system-out>
    </testcase>
    <testcase classname="dvsniff.run" name="capture-complete"></testcase>
  </testsuite>
  <testsuite name="dvsniff.rules" tests="25" failures="3" errors="0" skipped="0">
    <testcase classname="dvsniff.rules" name="frame-short">
      <system-out>met 5 times: a request that is answered</system-out>
    </testcase>
    <testcase classname="dvsniff.rules" name="frame-bad-type">
      <system-out>met 5 times: a request that is answered</system-out>
    </testcase>
    <testcase classname="dvsniff.rules" name="auth-misplaced">
      <system-out>met 2 times: a socket that opens with an auth frame</system-out>
    </testcase>
    <testcase classname="dvsniff.rules" name="frame-after-finish">
      <failure message="1 violation: scope 4 got a response after its finish in packet 91" type="violation">The server sent a frame on a scope that it had finished and that no request has reopened. This holds inside tunnels too.

violation frame-after-finish, by the provider, in packet 93: scope 4 got a response after its finish in packet 91.
Connection 2, 198.51.100.7:41000 &gt; 198.51.100.1:14979, daemon render-farm
  packet 83  connector &gt; provider  request daemons::connect
  packet 89  provider &gt; connector  error (byte 1)
  packet 91  provider &gt; connector  finish
! packet 93  provider &gt; connector  connected (byte 0)

Next: The client never sees the frame. Look for a task that goes on writing after the finish. On accept and container-run scopes the reference provider does so, and it is a warning.</failure>
    </testcase>
    <testcase classname="dvsniff.rules" name="unknown-scope">
      <system-out>met 5 times: a request that is answered</system-out>
    </testcase>
    <testcase classname="dvsniff.rules" name="response-empty">
      <system-out>met 4 times: a connect that is answered</system-out>
    </testcase>
    <testcase classname="dvsniff.rules" name="response-unknown-tag">
      <system-out>met 4 times: a connect that is answered</system-out>
    </testcase>
    <testcase classname="dvsniff.rules" name="response-after-error">
      <system-out>met 2 times: a connect that is refused, and then finished</system-out>
    </testcase>
    <testcase classname="dvsniff.rules" name="connected-twice">
      <failure message="1 violation: scope 3 was told it is connected a second time; the first was in packet 57" type="violation">The byte 0 came a second time on one connect scope.

violation connected-twice, by the provider, in packet 61: scope 3 was told it is connected a second time; the first was in packet 57.
Connection 2, 198.51.100.7:41000 &gt; 198.51.100.1:14979, daemon render-farm
  packet 51  connector &gt; provider  request daemons::connect
  packet 57  provider &gt; connector  connected (byte 0)
  packet 59  provider &gt; connector  frames channel opened
! packet 61  provider &gt; connector  connected (byte 0)

Next: Look for a provider that answers again when the acceptor opens its half twice, or after a retry.</failure>
    </testcase>
    <testcase classname="dvsniff.rules" name="error-after-connected">
      <system-out>met 2 times: a tunnel that is finished</system-out>
    </testcase>
    <testcase classname="dvsniff.rules" name="frame-before-connected">
      <system-out>met 2 times: a frame of the acceptor&#39;s in a tunnel</system-out>
    </testcase>
    <testcase classname="dvsniff.rules" name="error-not-json">
      <system-out>met 2 times: a connect that is refused</system-out>
    </testcase>
    <testcase classname="dvsniff.rules" name="frames-channel-misplaced">
      <system-out>met 2 times: a frames channel on a connect</system-out>
    </testcase>
    <testcase classname="dvsniff.rules" name="inner-frame-malformed">
      <system-out>met 2 times: a frame in a tunnel</system-out>
    </testcase>
    <testcase classname="dvsniff.rules" name="inner-auth">
      <system-out>met 2 times: a frame in a tunnel</system-out>
    </testcase>
    <testcase classname="dvsniff.rules" name="relay-mismatch">
      <failure message="1 violation: in the tunnel on scope 3, a frame from the acceptor entered the provider and was skipped, while later ones were forwarded" type="violation">A frame left the provider altered, twice, out of order or on another tunnel, or never entered it, or was skipped while later ones were forwarded.

violation relay-mismatch (skipped), by the provider, in packet 71: in the tunnel on scope 3, a frame from the acceptor entered the provider and was skipped, while later ones were forwarded.
Connection 2, 198.51.100.7:41000 &gt; 198.51.100.1:14979, daemon render-farm
  packet 51  connector &gt; provider  request daemons::connect
  packet 53  provider &gt; acceptor  connection announced
! packet 71  acceptor &gt; provider  inner response, inner scope 1, 18 bytes
  packet 75  provider &gt; connector  inner response, inner scope 1, 18 bytes (a later frame)

Next: Compare the packets named on the two sockets. The fault is in the provider&#39;s forwarding, and a crossed frame is a leak. As a warning, it means that the two sockets may not show the same tunnel.</failure>
    </testcase>
    <testcase classname="dvsniff.rules" name="connect-misrouted">
      <system-out>met 2 times: a tunnel that is paired for certain with a named acceptor</system-out>
    </testcase>
    <testcase classname="dvsniff.rules" name="error-kind-unknown">
      <system-out>met 2 times: a connect that is refused with valid JSON</system-out>
    </testcase>
    <testcase classname="dvsniff.rules" name="trailing-bytes">
      <system-out>met 4 times: a byte 0 or a finish</system-out>
    </testcase>
    <testcase classname="dvsniff.rules" name="error-without-finish">
      <system-out>met 2 times: a connect that is refused, and then finished</system-out>
    </testcase>
    <testcase classname="dvsniff.rules" name="scope-in-use">
      <system-out>met 5 times: a request</system-out>
    </testcase>
    <testcase classname="dvsniff.rules" name="response-unexpected">
      <system-out>met 1 time: a response of another provider endpoint whose row is pinned</system-out>
    </testcase>
    <testcase classname="dvsniff.rules" name="connected-early">
      <system-out>met 2 times: a tunnel whose taking and byte 0 are both seen</system-out>
    </testcase>
    <testcase classname="dvsniff.rules" name="refusal-unexplained">
      <system-out>met 1 time: a refusal whose reason is seen on the acceptor&#39;s socket</system-out>
    </testcase>
    <testcase classname="dvsniff.rules" name="finish-unexplained">
      <system-out>met 2 times: a tunnel that is finished for a reason that is seen</system-out>
    </testcase>
  </testsuite>
  <testsuite name="dvsniff.sequence" tests="5" failures="0" errors="0" skipped="2">
    <testcase classname="dvsniff.sequence" name="connected">
      <skipped message="broken; the rules and the problems say how"></skipped>
    </testcase>
    <testcase classname="dvsniff.sequence" name="frames-channel">
      <system-out>met 2 times: a frames channel after the byte 0</system-out>
    </testcase>
    <testcase classname="dvsniff.sequence" name="frame-relayed">
      <system-out>met 2 times: a frame of the acceptor&#39;s after the byte 0</system-out>
    </testcase>
    <testcase classname="dvsniff.sequence" name="refused">
      <system-out>met 2 times: a connect that gets an error</system-out>
    </testcase>
    <testcase classname="dvsniff.sequence" name="finished">
      <skipped message="broken; the rules and the problems say how"></skipped>
    </testcase>
  </testsuite>
  <testsuite name="dvsniff.endings" tests="7" failures="0" errors="0" skipped="3">
    <testcase classname="dvsniff.endings" name="missing">
      <system-out>met 1 time: a connect to an identity under which nobody accepts</system-out>
    </testcase>
    <testcase classname="dvsniff.endings" name="denied">
      <system-out>met 1 time: a connect that is denied</system-out>
    </testcase>
    <testcase classname="dvsniff.endings" name="unserved">
      <skipped message="never tried; it takes a connect that gets a bare finish"></skipped>
    </testcase>
    <testcase classname="dvsniff.endings" name="connector-hung-up">
      <system-out>met 1 time: a tunnel that is finished after its connector hangs up</system-out>
    </testcase>
    <testcase classname="dvsniff.endings" name="acceptor-hung-up">
      <system-out>met 1 time: a tunnel that is finished after its acceptor hangs up, seen on both sockets</system-out>
    </testcase>
    <testcase classname="dvsniff.endings" name="accept-scope-ended">
      <skipped message="never tried; it takes a tunnel that is finished after its accept scope ends, seen on both sockets"></skipped>
    </testcase>
    <testcase classname="dvsniff.endings" name="connector-gone">
      <skipped message="never tried; it takes a connector that closes its socket under a tunnel, and an acceptor that is told"></skipped>
    </testcase>
  </testsuite>
</testsuites>
