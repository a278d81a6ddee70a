//go:build lab && linux

package dataplane

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"sync/atomic"
	"syscall"
	"time"

	v1 "k8s.io/api/core/v1"
)

// Timeout is how long a request may take, with its connection, before it counts as lost.
const Timeout = 2 * time.Second

// The two addresses that requests from outside can have.
var (
	Customer = netip.MustParseAddr("198.51.100.10")
	Stranger = netip.MustParseAddr("198.51.100.20")
)

// Client sends requests to one port.
type Client struct {
	Source   netip.Addr
	Target   netip.AddrPort
	Protocol v1.Protocol
	// TLS is nil for plain HTTP.
	TLS *tls.Config

	from namespace
}

// NewClient returns the Customer, outside the cloud.
func NewClient(address netip.Addr, port int32, protocol v1.Protocol) Client {
	return Client{from: outside, Source: Customer, Target: netip.AddrPortFrom(address, uint16(port)), Protocol: protocol} //nolint:gosec // Kubernetes has validated the port.
}

// ClientOf returns a client in one pod, of another pod.
func (p *Pod) ClientOf(other *Pod) Client {
	client := NewClient(netip.MustParseAddr(other.Address), podPort, v1.ProtocolTCP)
	client.from = namespace(p.Name)
	client.Source = netip.MustParseAddr(p.Address)
	return client
}

// Ask makes one request on a new connection.
func (c Client) Ask(ctx context.Context) (Answer, error) {
	deadline := time.Now().Add(Timeout)
	conn, err := c.Connect(ctx)
	if err != nil {
		return Answer{}, err
	}
	defer conn.Close()
	return conn.askBy(deadline)
}

var connectionCount atomic.Uint32

// nextPort hands out source ports in turn. The kernel would choose at random, and so soon repeat
// a port that a connection tracker still ties to a pod that is gone.
func nextPort() uint16 {
	const first, count = 2000, 60000
	return uint16(first + connectionCount.Add(1)%count)
}

// Connect opens a connection that can carry many requests.
func (c Client) Connect(ctx context.Context) (*Connection, error) {
	var conn net.Conn
	err := c.from.do(func() (err error) {
		conn, err = c.dial(ctx)
		// An earlier run on the same lab can have left the port waiting.
		for errors.Is(err, syscall.EADDRINUSE) {
			conn, err = c.dial(ctx)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	if c.TLS != nil {
		conn = tls.Client(conn, c.TLS)
	}
	return &Connection{conn: conn, reader: bufio.NewReader(conn), isUDP: c.Protocol == v1.ProtocolUDP}, nil
}

func (c Client) dial(ctx context.Context) (net.Conn, error) {
	dialer := net.Dialer{Timeout: Timeout}
	source := netip.AddrPortFrom(c.Source, nextPort())
	if c.Protocol == v1.ProtocolUDP {
		dialer.LocalAddr = net.UDPAddrFromAddrPort(source)
		return dialer.DialContext(ctx, "udp4", c.Target.String())
	}
	dialer.LocalAddr = net.TCPAddrFromAddrPort(source)
	return dialer.DialContext(ctx, "tcp4", c.Target.String())
}

// IsDropped reports whether a request met silence. A refusal would mean that its packets got through.
func IsDropped(err error) bool {
	return errors.Is(err, os.ErrDeadlineExceeded) || errors.Is(err, context.DeadlineExceeded)
}

// Connection is a TCP connection or a UDP flow.
type Connection struct {
	conn   net.Conn
	reader *bufio.Reader
	isUDP  bool
}

// Close ends the connection.
func (c *Connection) Close() { _ = c.conn.Close() }

// Ask makes one request.
func (c *Connection) Ask() (Answer, error) { return c.askBy(time.Now().Add(Timeout)) }

func (c *Connection) askBy(deadline time.Time) (answer Answer, _ error) {
	if err := c.conn.SetDeadline(deadline); err != nil {
		return answer, err
	}
	if _, err := io.WriteString(c.conn, "GET / HTTP/1.1\r\nHost: example.com\r\n\r\n"); err != nil {
		return answer, err
	}
	if c.isUDP {
		err := json.NewDecoder(c.reader).Decode(&answer)
		return answer, err
	}
	response, err := http.ReadResponse(c.reader, nil)
	if err != nil {
		return answer, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return answer, fmt.Errorf("the answer is %s", response.Status)
	}
	err = json.NewDecoder(response.Body).Decode(&answer)
	return answer, err
}
