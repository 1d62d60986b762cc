package mnist

import (
	"context"
	"crypto/md5"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// serve points both relatives at a local server, where each file holds its own path, and moves the cache.
func serve(t *testing.T, handler http.HandlerFunc) (server *httptest.Server, cache string) {
	t.Helper()
	server = httptest.NewServer(handler)
	published := relatives
	t.Cleanup(func() { server.Close(); relatives = published })
	relatives = nil
	for _, set := range published {
		set.source = server.URL + "/" + set.name + "/"
		for i, name := range fileNames {
			set.sums[i] = fmt.Sprintf("%x", md5.Sum([]byte("/"+set.name+"/"+name)))
		}
		relatives = append(relatives, set)
	}
	for _, variable := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(variable, t.TempDir())
	}
	cache, err := os.UserCacheDir()
	require.NoError(t, err)
	return server, filepath.Join(cache, "kiln")
}

func TestSetsAreDownloadedOnceAndCachedApart(t *testing.T) {
	var requests atomic.Int32
	_, cache := serve(t, func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		_, _ = io.WriteString(w, r.URL.Path)
	})
	finished := map[string]bool{}
	fetch := func(name string) {
		files, err := Files(t.Context(), name, func(what string, done, total int64) { finished[what] = done == total })
		require.NoError(t, err)
		content, err := fs.ReadFile(files, fileNames[0])
		require.NoError(t, err)
		assert.Equal(t, "/"+name+"/"+fileNames[0], string(content))
	}
	for _, name := range []string{"fashion", "kmnist", "fashion"} {
		fetch(name)
	}
	assert.EqualValues(t, 8, requests.Load())
	assert.True(t, finished["downloading kmnist/"+fileNames[3]])

	require.NoError(t, os.WriteFile(filepath.Join(cache, "kmnist", fileNames[0]), []byte("damaged"), 0o600))
	fetch("kmnist")
	assert.EqualValues(t, 9, requests.Load())
}

func TestAFailedDownloadLeavesNothing(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"403 Forbidden": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusForbidden) },
		"text/html":     func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "<html>Please log in</html>") },
		"cut off after 4 bytes": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "100")
			_, _ = io.WriteString(w, "part")
		},
		"dial": nil,
	} {
		t.Run(want, func(t *testing.T) {
			server, cache := serve(t, handler)
			if handler == nil {
				server.Close()
			}
			_, err := Files(t.Context(), "fashion", nil)
			require.ErrorContains(t, err, want)
			require.ErrorContains(t, err, strings.Join(fileNames[:3], ", "))
			require.ErrorContains(t, err, filepath.Join(cache, "fashion"))
			assert.NoDirExists(t, cache)
		})
	}
}

func TestADownloadEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	serve(t, func(_ http.ResponseWriter, r *http.Request) { cancel(); <-r.Context().Done() })
	_, err := Files(ctx, "kmnist", nil)
	assert.ErrorIs(t, err, context.Canceled)
}

func TestOtherNamesAreNoSets(t *testing.T) {
	files, err := Files(t.Context(), "./mnist", nil)
	require.NoError(t, err)
	assert.Nil(t, files)
}
