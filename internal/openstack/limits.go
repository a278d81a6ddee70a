package openstack

import (
	"fmt"
	"io"
	"net/http"
)

// The limits on what is read from the cloud. Sizes are those after decompression.
const (
	// maxAnswerSize is for one answer, and for all the pages of a list of Neutron's or Octavia's.
	// A full page of servers with the most metadata that Nova allows is 65 MB.
	maxAnswerSize = 100 << 20
	// maxErrorSize is for the body of any answer but a success. Neutron's can quote every route of a router.
	maxErrorSize  = 1 << 20
	maxHeaderSize = 1 << 20
	maxPages      = 1000
	// maxMarkerLength is for the ID that ends a page, which is kept and sent back. A UUID has 36.
	maxMarkerLength = 255
)

func mebibytes(size int) string { return fmt.Sprintf("%d MiB", size>>20) }

// limitBody returns a reader of an answer's body that stops at the limit for its status.
func limitBody(req *http.Request, resp *http.Response) io.Reader {
	if resp.StatusCode >= http.StatusMultipleChoices {
		// The SDK drops the error of this read, so one byte more is what shows the excess.
		return io.LimitReader(resp.Body, maxErrorSize+1)
	}
	body := &limitedAnswer{body: resp.Body, method: req.Method, path: req.URL.EscapedPath(), left: maxAnswerSize}
	if resp.ContentLength > maxAnswerSize {
		body.left = -1
	}
	return body
}

// limitedAnswer fails once it has been read past maxAnswerSize.
type limitedAnswer struct {
	body         io.Reader
	method, path string
	left         int
}

func (a *limitedAnswer) Read(p []byte) (n int, err error) {
	if a.left >= 0 {
		n, err = a.body.Read(p[:min(len(p), a.left+1)])
		a.left -= n
	}
	if a.left < 0 {
		return 0, fmt.Errorf("the answer to %s %s is over the limit of %s", a.method, a.path, mebibytes(maxAnswerSize))
	}
	return n, err
}

// unusableList returns the error for a list that is not read to its end.
func unusableList(svc service, collection, why string) error {
	return &Error{Kind: Unreachable, Message: fmt.Sprintf("%s's list of %s %s", svc.name, collection, why)}
}
