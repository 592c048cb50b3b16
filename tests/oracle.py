"""Slow, plain versions of the mathematics, which share no code with the library."""

import mpmath
import numpy as np


def spectra(n, p, m=1, seed=0, noise=0.02):
    """Mixtures of 30 Gaussian bands on a baseline; Y is linear in the amounts."""
    rng = np.random.default_rng(seed)
    amounts = rng.normal(size=(n, 30)) * 0.85 ** np.arange(30)
    centres, widths = rng.random((30, 1)), 0.02 + 0.1 * rng.random((30, 1))
    X = rng.standard_normal((n, p))
    X *= noise
    X += amounts @ np.exp(-(((np.linspace(0, 1, p) - centres) / widths) ** 2))
    X += 1
    return X, amounts @ rng.normal(size=(30, m)) + 0.1 * rng.normal(size=(n, m))


def regression(n=30, p=6, m=1, seed=0):
    """Correlated X and a noisy linear Y, which is 1-D for one response."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) @ (np.eye(p) + 0.4 * rng.normal(size=(p, p)))
    Y = X @ rng.normal(size=(p, m)) + 0.3 * rng.normal(size=(n, m))
    return X, Y[:, 0] if m == 1 else Y


def conditioned(n, p, digits, m=1, seed=0):
    """A centred X with condition number 10**digits, and an exact linear Y."""
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(n, p))
    U, V = np.linalg.qr(Z - Z.mean(0))[0], np.linalg.qr(rng.normal(size=(p, p)))[0]
    X = U * np.logspace(0, -digits, p) @ V.T
    return X, X @ rng.normal(size=(p, m))


def standardise(M, w, center, scale):
    mean = M[w.argmax()] + w @ (M - M[w.argmax()]) / w.sum()
    sd = np.sqrt(w @ (M - mean) ** 2 / max(w.sum() - 1, 1))
    sd = np.where(np.ptp(M[w > 0], axis=0) == 0, np.inf, sd)
    return mean * center, {False: np.ones_like(sd), True: sd, "pareto": np.sqrt(sd)}[scale]


def textbook(X, Y, A, method="pls", center=True, scale=False, scale_y=False, weights=None):
    """NIPALS or PCR with explicit deflation. Return W, P, T, Q and a function of (X, a)."""
    Y = Y.reshape(len(X), -1)
    w = np.ones(len(X)) if weights is None else np.asarray(weights, dtype=float)
    (mx, sx), (my, sy) = standardise(X, w, center, scale), standardise(Y, w, center, scale_y)
    E, F = (X - mx) / sx * np.sqrt(w)[:, None], (Y - my) / sy * np.sqrt(w)[:, None]
    size, factors = np.linalg.norm(E), []
    for _ in range(A):
        v = np.linalg.svd(E if method == "pcr" else F.T @ E, full_matrices=False)[2][0]
        t = E @ v
        if np.linalg.norm(t) <= 1e-12 * size:
            break
        p, q = E.T @ t / (t @ t), F.T @ t / (t @ t)
        E, F = E - np.outer(t, p), F - np.outer(t, q)
        factors.append((v, p, t, q))

    def predict(new, a=A):
        E, fitted = (new - mx) / sx, np.zeros((len(new), Y.shape[1]))
        for v, p, _, q in factors[:a]:
            t = E @ v
            E, fitted = E - np.outer(t, p), fitted + np.outer(t, q)
        return fitted * np.where(np.isinf(sy), 0, sy) + my

    return *(np.array([f[k] for f in factors]).T for k in range(4)), predict


def refit_each_fold(X, Y, A, folds, weights=None, **options):
    """Out-of-fold predictions (A + 1, n, m)."""
    w = np.ones(len(X)) if weights is None else weights
    out = np.empty((A + 1, *Y.reshape(len(X), -1).shape))
    for fold in np.unique(folds):
        test = folds == fold
        predict = textbook(X[~test], Y[~test], A, weights=w[~test], **options)[-1]
        out[:, test] = [predict(X[test], a) for a in range(A + 1)]
    return out


def exact_pls(X, Y, A):
    """The coefficients of centred PLS, in 60-digit arithmetic."""
    with mpmath.workdps(60):
        E, F = (np.vectorize(mpmath.mpf)(M.reshape(len(X), -1).astype(object)) for M in (X, Y))
        E, F = E - E.sum(0) / len(E), F - F.sum(0) / len(F)
        S, earlier, B = F.T @ E, [], 0
        for _ in range(A):
            vectors = mpmath.eigsy(mpmath.matrix((S @ S.T).tolist()))[1]
            r = w = np.array(vectors.tolist())[:, -1] @ S
            for r_old, p_old in earlier:
                r = r - r_old * (p_old @ w)
            t = E @ r
            g, tt, ft = t @ E, t @ t, t @ F
            earlier.append((r, g / tt))
            S, B = S - np.outer(ft / tt, g), B + np.outer(r, ft / tt)
        return B.astype(float)


def error(found, expected):
    """The largest difference, relative to the largest expected entry."""
    found, expected = np.asarray(found), np.asarray(expected)
    assert found.size == expected.size
    return np.abs(found.reshape(expected.shape) - expected).max() / np.abs(expected).max()


def signless_error(found, expected):
    """`error`, column by column, whatever the sign of each."""
    pairs = zip(found.T, expected.T, strict=True)
    return max(error(a * np.sign(a @ b), b) for a, b in pairs)


def prediction_error(found, expected, Y):
    """The largest difference, relative to sd(y) or to the prediction if that is larger."""
    Y = Y.reshape(len(Y), -1)
    size = np.maximum(Y.std(0), np.abs(expected - np.median(Y, axis=0)))
    return (np.abs(found.reshape(expected.shape) - expected) / size).max()


def fading(n, p, decades):
    """Return X of rank 12 whose directions fade over some decades, and y that needs them all."""
    rng = np.random.default_rng(0)
    U, V = (np.linalg.qr(rng.normal(size=(size, 12)))[0] for size in (n, p))
    return U * np.logspace(0, -decades, 12) @ V.T, U.sum(axis=1) + 0.01 * rng.normal(size=n)
