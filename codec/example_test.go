package codec_test

import (
	"fmt"

	"dvsniff/codec"
)

// A provider relays the finish of inner scope 5 on connect scope 3, and a reader takes it apart again.
func Example() {
	inner := codec.Frame{Type: codec.Finish, Scope: 5}.Append(nil)
	payload := codec.ConnectResponse{Tag: codec.Relayed, Body: inner}.Append(nil)
	message := codec.Frame{Type: codec.Response, Scope: 3, Payload: payload}.Append(nil)

	frame, _ := codec.DecodeFrame(message)
	response, _ := codec.DecodeConnectResponse(frame.Payload)
	var relayed codec.Frame
	err := relayed.DecodeInner(response.Body, codec.Server)
	fmt.Println(frame.Type, frame.Scope, relayed.Type, relayed.Scope, err)
	// Output: response 3 finish 5 <nil>
}

func ExampleDecodeConnectRequest() {
	request, err := codec.DecodeConnectRequest([]byte("\x17" + `{"daemon":"render-farm","mode":{"unbrokered":{"credential":"key"}}}`))
	fmt.Println(request.Daemon, codec.LayoutOf(codec.EndpointConnect, request.Tag), err)
	// Output: render-farm L23 <nil>
}
