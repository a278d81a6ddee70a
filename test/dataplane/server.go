//go:build lab && linux

package dataplane

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
)

// podPort is where every pod answers HTTP and UDP.
const podPort = 8080

// Answer is what a pod says to a request.
type Answer struct {
	Pod string
	// Peer is the source address of the packets that reached the pod.
	Peer string
	// ProxyClient is from the PROXY protocol's header, if one came.
	ProxyClient string
	// These are the X-Forwarded headers.
	ForwardedFor, ForwardedProto, ForwardedPort string
}

// serve answers in a namespace until the context ends, and then closes every connection.
func serve(ctx context.Context, ns namespace, pod string) error {
	return ns.do(func() error {
		var config net.ListenConfig
		listener, err := config.Listen(ctx, "tcp4", fmt.Sprint(":", podPort))
		if err != nil {
			return err
		}
		closeWith(ctx, listener)
		socket, err := config.ListenPacket(ctx, "udp4", fmt.Sprint(":", podPort))
		if err != nil {
			return err
		}
		closeWith(ctx, socket)
		go serveTCP(ctx, listener, pod)
		go serveUDP(socket, pod)
		return nil
	})
}

func closeWith(ctx context.Context, c io.Closer) (cancel func() bool) {
	return context.AfterFunc(ctx, func() { _ = c.Close() })
}

func serveUDP(socket net.PacketConn, pod string) {
	for {
		_, peer, err := socket.ReadFrom(make([]byte, 64))
		if err != nil {
			return
		}
		body, _ := json.Marshal(Answer{Pod: pod, Peer: peer.(*net.UDPAddr).IP.String()})
		_, _ = socket.WriteTo(body, peer) // The client counts what is lost.
	}
}

func serveTCP(ctx context.Context, listener net.Listener, pod string) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		go func() {
			defer closeWith(ctx, conn)()
			_ = serveConnection(conn, pod) // Every connection ends in an error, if only io.EOF.
			_ = conn.Close()
		}()
	}
}

func serveConnection(conn net.Conn, pod string) error {
	reader := bufio.NewReader(conn)
	answer := Answer{Pod: pod, Peer: conn.RemoteAddr().(*net.TCPAddr).IP.String()}
	var err error
	answer.ProxyClient, err = readProxyHeader(reader)
	if err != nil {
		return err
	}
	for {
		request, err := http.ReadRequest(reader)
		if err != nil {
			return err
		}
		answer.ForwardedFor = request.Header.Get("X-Forwarded-For")
		answer.ForwardedProto = request.Header.Get("X-Forwarded-Proto")
		answer.ForwardedPort = request.Header.Get("X-Forwarded-Port")
		body, _ := json.Marshal(answer)
		if _, err := fmt.Fprintf(conn, "HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s", len(body), body); err != nil {
			return err
		}
	}
}

const proxyV2Signature = "\r\n\r\n\x00\r\nQUIT\n"

// readProxyHeader consumes a header of version 2 of the PROXY protocol, if there is one, and returns its IPv4 client.
func readProxyHeader(reader *bufio.Reader) (client string, _ error) {
	start, err := reader.Peek(len(proxyV2Signature))
	if err != nil || string(start) != proxyV2Signature {
		return "", err
	}
	var head struct {
		Signature       [len(proxyV2Signature)]byte
		Command, Family byte
		Length          uint16
	}
	if err := binary.Read(reader, binary.BigEndian, &head); err != nil {
		return "", err
	}
	addresses := make([]byte, head.Length)
	if _, err := io.ReadFull(reader, addresses); err != nil {
		return "", err
	}
	if len(addresses) < net.IPv4len {
		return "", errors.New("the PROXY header names no client")
	}
	return netip.AddrFrom4([net.IPv4len]byte(addresses)).String(), nil
}
