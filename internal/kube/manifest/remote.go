package manifest

import (
	"errors"
	"fmt"
	"net/http"
	"time"
)

// downloadTimeout is for the whole file.
const downloadTimeout = 2 * time.Minute

// ReadURL reads a file over HTTP. Its name has no password and no query, which may be a token.
func ReadURL(url string) (File, error) {
	request, err := http.NewRequest(http.MethodGet, url, nil)
	if err != nil {
		return File{}, fmt.Errorf("the URL cannot be read: %w", errors.Unwrap(err))
	}
	name := request.URL.Scheme + "://" + request.URL.Host + request.URL.Path
	response, err := (&http.Client{Timeout: downloadTimeout}).Do(request)
	if err != nil {
		return File{}, fmt.Errorf("%s: %w", name, errors.Unwrap(err)) // which drops the whole URL
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return File{}, fmt.Errorf("%s: the server has answered %s; check the URL", name, response.Status)
	}
	objects, err := Read(name, response.Body)
	return File{name, objects}, err
}
