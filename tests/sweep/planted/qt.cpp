#include <QGenericPlugin>

#include "lose.h"

class Planted : public QGenericPlugin
{
    Q_OBJECT
    Q_PLUGIN_METADATA(IID QGenericPluginFactoryInterface_iid FILE "planted.json")

    QObject *create(const QString &, const QString &) override
    {
        LOSE(new char[200]);
        return new QObject;
    }
};

#include "qt.moc"
