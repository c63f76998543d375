package dist

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestInstallFromAnArchive(t *testing.T) {
	u := newUser(t)
	u.Expect(u.follow("sha256sum")).To(showTheVersion())
	u.runDemo()

	// krew makes such a link.
	u.run(`ln -s interlock ~/.local/bin/kubectl-interlock`)
	u.Expect(u.run("kubectl interlock version")).To(showTheVersion())
	u.Expect(u.run("kubectl interlock wait --help")).To(ContainSubstring("kubectl interlock wait"))
}

func TestGoInstallInAClone(t *testing.T) {
	u := newUser(t)
	u.env = append(u.env, "REPOSITORY_URL="+u.taggedRepository(), "GOMODCACHE="+u.goEnv("GOMODCACHE"), "GOPROXY=off")
	u.shareBuildCache()
	u.Expect(u.follow("git clone")).To(showTheVersion())
	u.run("rm -rf interlock")
	u.runDemo()
}

// Unlike a clone, a module has no tools/ and no symbolic links, and Go refuses one that has replace directives.
func TestGoInstallByModulePath(t *testing.T) {
	const module, url = "interlock.dev/interlock", "https://git.invalid/interlock"
	u := newUser(t)
	// As Go's HTTP proxy, this server answers in place of the module's domain. Go tries HTTPS first, and then HTTP.
	domain := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet || !strings.HasPrefix(r.Host+r.URL.Path, module) {
			http.NotFound(w, r)
			return
		}
		fmt.Fprintf(w, `<meta name="go-import" content="%s git %s">`, module, url)
	}))
	defer domain.Close()
	u.run(`git config --global "url.$1.insteadOf" "$2"`, u.taggedRepository(), url)
	u.shareBuildCache()

	// The dependencies come from the real module cache. The user has another, which keeps this made-up version out of the real one.
	u.run(`HTTP_PROXY=$1 HTTPS_PROXY=$1 GOINSECURE=interlock.dev GOPRIVATE=interlock.dev GOSUMDB=off GOPROXY=$2 go install -modcacherw "$3"`,
		domain.URL, "file://"+filepath.Join(u.goEnv("GOMODCACHE"), "cache", "download"), module+"/cmd/interlock@"+*version)
	u.Expect(u.run("interlock version")).To(showTheVersion())
	u.run("rm -rf ~/go/pkg")
	u.runDemo()
}

// taggedRepository returns the URL of a copy of the checkout's last commit, which has the release's tag.
func (u *user) taggedRepository() string {
	dir := u.t.TempDir()
	u.run(`cd "$1"; git init --quiet --bare --initial-branch main; git fetch --quiet --no-tags "$2" HEAD:main; git tag "$3" main`, dir, u.checkout, *version)
	return "file://" + dir
}

// shareBuildCache has Go build as `make dist` did, which saves compiling every dependency again.
func (u *user) shareBuildCache() {
	u.env = append(u.env, "GOCACHE="+u.goEnv("GOCACHE"), "CGO_ENABLED=0", "GOFLAGS=-trimpath")
}

func (u *user) goEnv(name string) string {
	value, err := exec.CommandContext(u.t.Context(), "go", "env", name).Output()
	u.Expect(err).NotTo(HaveOccurred())
	return strings.TrimSpace(string(value))
}
