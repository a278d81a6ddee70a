package inventory_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/openstack-ccm/openstack-ccm/test/simcloud"
)

func (f *fixture) filterNamesWithLike(isLike bool) {
	f.cloud.Configure(func(s *simcloud.Settings) { s.FiltersNamesWithLike = isLike })
}

func TestANovaThatFiltersWithLikeHidesNoTwin(t *testing.T) {
	for _, callers := range []int{1, 20} {
		run(t, func(f *fixture) {
			f.filterNamesWithLike(true)
			f.boot("other-%04d", 500)
			servers := f.boot("node-%02d", callers)
			twins := f.boot("NODE_%02d.example.com", callers)
			want := map[string][]string{}
			for i, s := range servers {
				want[s.Name] = []string{s.ID, twins[i].ID}
			}
			concurrently(servers, func(s simcloud.Server) { assert.ElementsMatch(f, want[s.Name], f.namesakes(s.Name)) })
			assert.LessOrEqual(f, f.records(), 2*callers+1, "the project is not listed")

			time.Sleep(time.Hour)
			before := f.cloud.Count("/servers")
			assert.Len(f, f.namesakes("node-00"), 2)
			assert.Equal(f, 1, f.cloud.Count("/servers")-before, "the syntax is remembered")
		})
	}
}

func TestTheSyntaxOfNameFiltersFollowsNovasDatabase(t *testing.T) {
	run(t, func(f *fixture) {
		s := f.boot("node-%d", 1)[0]
		for _, isLike := range []bool{false, true, false} {
			f.filterNamesWithLike(isLike)
			time.Sleep(5 * time.Minute)
			assert.Equal(f, []string{s.ID}, f.namesakes(s.Name), "LIKE: %t", isLike)
		}
	})
}

func TestAnEmptyListIsNotBelievedIfItsSyntaxCannotBeChecked(t *testing.T) {
	run(t, func(f *fixture) {
		f.filterNamesWithLike(true)
		s := f.boot("node-%d", 1)[0]
		f.cloud.Inject(simcloud.Fault{Path: "/servers", After: 1, Status: http.StatusInternalServerError})
		_, err := f.inv.Namesakes(f.Context(), s.Name, now())
		assert.ErrorContains(f, err, "500")
	})
}

func TestNamesOfNoServerCostOneCheckOfTheSyntaxInFiveMinutes(t *testing.T) {
	run(t, func(f *fixture) {
		f.boot("other-%d", 3)
		for range 10 {
			assert.Empty(f, f.namesakes("node-0"))
			time.Sleep(30 * time.Second)
		}
		assert.Equal(f, 10+1, f.cloud.Count("/servers"))
	})
}
