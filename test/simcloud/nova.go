package simcloud

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The microversions at which answers change.
const (
	embeddedFlavor = 47
	specsInFlavor  = 61
	downCellStubs  = 69
)

func (c *Cloud) maxMicroversion() string { return fmt.Sprintf("2.%d", c.settings.MaxMicroversion) }

func (c *Cloud) nova(r *request) answer {
	version := 1
	if minor, isSet := strings.CutPrefix(r.Header.Get("X-OpenStack-Nova-API-Version"), "2."); isSet {
		version, _ = strconv.Atoi(minor)
	}
	if version > c.settings.MaxMicroversion {
		return failure(http.StatusNotAcceptable, "computeFault",
			fmt.Sprintf("Version 2.%d is not supported by the API. Minimum is 2.1 and maximum is %s.", version, c.maxMicroversion()))
	}
	collection, id, _ := strings.Cut(strings.TrimPrefix(r.path, "v2.1/"), "/")
	if flavorID, isSpecs := strings.CutSuffix(id, "/os-extra_specs"); isSpecs && collection == "flavors" {
		return c.showExtraSpecs(flavorID)
	}
	switch {
	case r.Method != http.MethodGet || id == "" || strings.Contains(id, "/"):
		return noSuchPage
	case collection == "servers" && id == "detail":
		return c.listServers(r, version)
	case collection == "servers":
		return c.showServer(r, id, version)
	case collection == "flavors":
		return c.showFlavor(id, version)
	}
	return noSuchPage
}

func (c *Cloud) showServer(r *request, id string, version int) answer {
	s := c.byID[id]
	switch {
	case s != nil && s.Cell == c.settings.DownCell && version < downCellStubs:
		return failure(http.StatusInternalServerError, "computeFault", "Unexpected API Error.")
	case s == nil || s.ProjectID != r.projectID || s.Status == "DELETED":
		return failure(http.StatusNotFound, "itemNotFound", fmt.Sprintf("Instance %s could not be found.", id))
	case s.Cell == c.settings.DownCell:
		return ok(object{"server": stub(s)}, 1)
	}
	return ok(object{"server": c.render(r, s, version)}, 1)
}

func (c *Cloud) listServers(r *request, version int) answer {
	query := r.URL.Query()
	badRequest := func(message string) answer { return failure(http.StatusBadRequest, "badRequest", message) }

	name, err := regexp.Compile("(?i)" + strings.ReplaceAll(query.Get("name"), "|", `\|`))
	if err != nil || query.Has("name") && query.Get("name") == "" {
		return badRequest("Invalid input for query parameters name.")
	}
	if c.settings.FiltersNamesWithLike {
		name = like(query.Get("name"))
	}
	var since time.Time
	if query.Has("changes-since") {
		since, err = time.Parse(time.RFC3339, query.Get("changes-since"))
		if err != nil {
			return badRequest("Invalid input for query parameters changes-since.")
		}
	}
	servers := c.servers
	if marker := query.Get("marker"); marker != "" {
		i := slices.IndexFunc(servers, func(s *Server) bool { return s.ID == marker })
		if i < 0 {
			return badRequest(fmt.Sprintf("marker [%s] not found", marker))
		}
		servers = servers[:i]
	}

	var found []*Server
	for _, s := range slices.Backward(servers) {
		isHidden := s.Cell == c.settings.DownCell && (version < downCellStubs || len(query) > 0)
		isTooOld := s.Updated.Truncate(time.Second).Before(since) || s.Status == "DELETED" && since.IsZero()
		if s.ProjectID == r.projectID && !isHidden && !isTooOld && name.MatchString(s.Name) {
			found = append(found, s)
		}
	}
	size := c.settings.PageSize
	if limit, _ := strconv.Atoi(query.Get("limit")); limit > 0 {
		size = min(size, limit)
	}
	found, links := page(r, found, size, func(s *Server) string { return s.ID })

	rendered := []any{}
	for _, s := range found {
		if s.Cell == c.settings.DownCell {
			rendered = append(rendered, stub(s))
		} else {
			rendered = append(rendered, c.render(r, s, version))
		}
	}
	body := object{"servers": rendered}
	if links != nil {
		body["servers_links"] = links
	}
	return ok(body, len(found))
}

// like returns the equivalent of SQL's LIKE '%pattern%', under a collation that ignores case.
func like(pattern string) *regexp.Regexp {
	return regexp.MustCompile("(?i)" + strings.NewReplacer("%", ".*", "_", ".").Replace(regexp.QuoteMeta(pattern)))
}

func stub(s *Server) object {
	return object{"id": s.ID, "status": "UNKNOWN", "tenant_id": s.ProjectID}
}

// serverView is a struct, unlike the other answers, because a benchmark
// renders thousands on the processor that it is measuring.
type serverView struct {
	ID         string            `json:"id"`
	Name       string            `json:"name"`
	Status     string            `json:"status"`
	TaskState  *string           `json:"OS-EXT-STS:task_state"`
	PowerState int               `json:"OS-EXT-STS:power_state"`
	LaunchedAt string            `json:"OS-SRV-USG:launched_at"`
	TenantID   string            `json:"tenant_id"`
	UserID     string            `json:"user_id"`
	Metadata   map[string]string `json:"metadata"`
	HostID     string            `json:"hostId"`
	Flavor     object            `json:"flavor"`
	Created    string            `json:"created"`
	Updated    string            `json:"updated"`
	Addresses  json.RawMessage   `json:"addresses"`
	AccessIPv4 string            `json:"accessIPv4"`
	AccessIPv6 string            `json:"accessIPv6"`
	Zone       string            `json:"OS-EXT-AZ:availability_zone"`
	Links      json.RawMessage   `json:"links"`
	Image      json.RawMessage   `json:"image"`
}

func (c *Cloud) render(r *request, s *Server, version int) serverView {
	updated := s.Updated.UTC().Format(time.RFC3339)
	view := serverView{
		ID: s.ID, Name: s.Name, Status: s.Status, PowerState: s.powerState(), TenantID: s.ProjectID, UserID: UserID,
		Metadata: s.clone().Metadata, HostID: s.HostID(), Flavor: object{"id": s.Flavor.ID},
		LaunchedAt: s.Launched.UTC().Format("2006-01-02T15:04:05.000000"), Created: updated, Updated: updated, Addresses: renderAddresses(s),
		AccessIPv4: s.AccessIPv4, AccessIPv6: s.AccessIPv6, Zone: s.Zone,
		Links: fmt.Appendf(nil, `[{"rel":"self","href":"%s/compute/v2.1/servers/%s"},{"rel":"bookmark","href":"%[1]s/compute/servers/%[2]s"}]`, r.base, s.ID),
		Image: json.RawMessage(`""`),
	}
	if view.Metadata == nil {
		view.Metadata = map[string]string{}
	}
	if s.TaskState != "" {
		view.TaskState = new(s.TaskState)
	}
	if version >= embeddedFlavor {
		view.Flavor = c.withExtraSpecs(s.Flavor, object{"original_name": s.Flavor.Name, "vcpus": 1, "ram": 2048, "disk": 20})
	}
	if c.settings.HidesHostID {
		view.HostID = ""
	}
	return view
}

func (s *Server) powerState() int {
	const running, paused, shutDown = 1, 3, 4
	switch {
	case s.PowerState != nil:
		return *s.PowerState
	case s.Status == "PAUSED":
		return paused
	case slices.Contains([]string{"SHUTOFF", "SHELVED", "SHELVED_OFFLOADED", "SUSPENDED", "SOFT_DELETED"}, s.Status):
		return shutDown
	default:
		return running
	}
}

// renderAddresses keeps the networks in the order of the server's interfaces.
func renderAddresses(s *Server) json.RawMessage {
	type entry struct {
		Version int    `json:"version"`
		Addr    string `json:"addr"`
		Type    string `json:"OS-EXT-IPS:type"`
	}
	var networks []string
	fixed := map[string][]entry{}
	floating := map[string][]entry{}
	for _, port := range s.Ports {
		if !slices.Contains(networks, port.Network) && s.Status != "BUILD" {
			networks = append(networks, port.Network)
		}
		// IPv6 first, as the order of the families cannot be relied on.
		for _, ip := range port.IPs {
			if strings.Contains(ip, ":") {
				fixed[port.Network] = slices.Insert(fixed[port.Network], 0, entry{6, ip, "fixed"})
			} else {
				fixed[port.Network] = append(fixed[port.Network], entry{4, ip, "fixed"})
			}
		}
		if port.FloatingIP != "" {
			floating[port.Network] = append(floating[port.Network], entry{4, port.FloatingIP, "floating"})
		}
	}
	var members [][]byte
	for _, network := range networks {
		member, err := json.Marshal(map[string][]entry{network: append(fixed[network], floating[network]...)})
		if err != nil {
			panic(err)
		}
		members = append(members, member[1:len(member)-1])
	}
	return fmt.Appendf(nil, "{%s}", bytes.Join(members, []byte(",")))
}
